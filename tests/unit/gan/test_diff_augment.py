"""Differentiable augmentation."""

import torch

from evenscan.gan.diff_augment import apply_diff_augment


def test_zero_strength_returns_input():
    images = torch.rand(2, 1, 8, 8)
    assert apply_diff_augment(images, strength=0) is images


def test_max_translation_is_eighth_of_image_size_at_strength_1():
    torch.manual_seed(0)
    images = torch.zeros(64, 1, 16, 16)
    images[:, :, 8, 8] = 1
    augmented_images = apply_diff_augment(images.requires_grad_(), strength=1)
    rows, columns = torch.unravel_index(augmented_images.flatten(1).argmax(1), (16, 16))
    assert set(rows.tolist()) == set(columns.tolist()) == {6, 7, 8, 9, 10}
    assert augmented_images.requires_grad
