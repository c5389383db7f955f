"""Nearest-neighbor search among training images."""

import numpy as np

from evenscan.gan import memorization
from evenscan.gan.memorization import NearestNeighborIndex
from support.gan_inputs import perturb_intensities


def test_nearest_neighbor_is_identified_by_its_index_in_source_array(phantom_sets, monkeypatch):
    monkeypatch.setattr(memorization, "CHUNK_SIZE", 2)
    images = phantom_sets.training
    neighbor_index = NearestNeighborIndex(images, np.array([3, 10, 21, 30, 35]), image_size=56)
    neighbors = neighbor_index.find_nearest(perturb_intensities(images[[35, 3, 21]]))
    assert neighbors.indices.tolist() == [35, 3, 21]


def test_only_near_duplicates_of_training_images_are_memorized(phantom_sets, neighbor_index):
    threshold = neighbor_index.compute_memorization_threshold(phantom_sets.unseen)
    assert neighbor_index.is_memorized(perturb_intensities(phantom_sets.training), threshold).all()
    assert not neighbor_index.is_memorized(phantom_sets.novel, threshold).any()
