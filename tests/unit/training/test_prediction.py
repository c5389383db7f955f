"""Batched inference."""

import numpy as np
import torch

from evenscan.models.classifier import Classifier
from evenscan.training import prediction
from evenscan.training.prediction import compute_pooled_features, predict_logits
from support.classifier_inputs import make_dag_config, make_striped_dataset


@torch.no_grad()
def test_batched_outputs_equal_one_forward_pass_in_evaluation_mode(cpu_device, monkeypatch):
    monkeypatch.setattr(prediction, "CPU_PIXELS_PER_BATCH", 0)  # batches of MIN_CPU_BATCH_SIZE
    model = Classifier(make_dag_config(["1"]), class_count=3, image_size=32).train()
    images = make_striped_dataset(30, 40, seed=0).images
    indices = np.random.default_rng(0).permutation(30)[:19]

    logits = predict_logits(model, cpu_device, images, indices)
    features = compute_pooled_features(model, cpu_device, images, indices)

    assert not model.training
    selected_images = torch.tensor(images[indices])
    torch.testing.assert_close(torch.tensor(logits), model(selected_images))
    torch.testing.assert_close(features, model(selected_images, pre_logits=True))
