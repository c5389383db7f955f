"""Every encoding gives a working network."""

import torch
from hypothesis import given
from hypothesis import strategies as st

from evenscan.models.classifier import Classifier
from support.classifier_inputs import make_dag_config

BLOCK_ENCODINGS = st.sampled_from([1, 3, 6, 10]).flatmap(
    lambda length: st.text("01", min_size=length, max_size=length)
)


@given(st.lists(BLOCK_ENCODINGS, min_size=1, max_size=5))
def test_every_parameter_of_any_topology_receives_a_gradient(blocks):
    model = Classifier(make_dag_config(blocks, width=4), class_count=2, image_size=32)
    images = torch.randint(256, (2, 32, 32), dtype=torch.uint8)
    model(images).square().sum().backward()
    assert all(parameter.grad is not None for parameter in model.parameters())
