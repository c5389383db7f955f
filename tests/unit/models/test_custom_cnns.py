"""DL-CRC and DarkCovidNet have the layers that their papers state."""

import pytest
import torch
from torch import nn

from evenscan.models.classifier import Classifier
from support.classifier_inputs import make_classifier_config

IMAGE_SIZE = 100  # not a multiple of the downsampling factor


def build_custom_classifier(network):
    return Classifier(make_classifier_config(network), class_count=3, image_size=IMAGE_SIZE)


def count_layers(model, layer_type):
    return sum(isinstance(layer, layer_type) for layer in model.modules())


def test_dl_crc_has_five_convolutions_and_five_hidden_linear_layers():
    model = build_custom_classifier("dl_crc")
    assert count_layers(model, nn.Conv2d) == 5
    assert count_layers(model.network.hidden, nn.Linear) == 5
    assert count_layers(model, nn.ELU) == 10


def test_darkcovidnet_has_seventeen_convolutions():
    assert count_layers(build_custom_classifier("darkcovidnet"), nn.Conv2d) == 17


@pytest.mark.parametrize("network", ["dl_crc", "darkcovidnet"])
@torch.no_grad()
def test_pre_logits_are_the_input_of_the_output_layer(network):
    model = build_custom_classifier(network).eval()
    images = torch.randint(256, (2, IMAGE_SIZE, IMAGE_SIZE), dtype=torch.uint8)
    features = model(images, pre_logits=True)
    torch.testing.assert_close(model.network.get_classifier()(features), model(images))
