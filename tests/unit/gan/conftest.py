"""Fixtures of the GAN tests. None of them downloads a model."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import timm
import torch

from evenscan.data.splits import TRAINING, VALIDATION, DataSplits
from evenscan.gan.feature_extractor import FeatureExtractor
from evenscan.gan.memorization import NearestNeighborIndex
from support.factories import make_image_store, write_files
from support.gan_inputs import make_phantom_images


class PhantomSets(NamedTuple):
    """Three disjoint sets of images from one distribution."""

    training: np.ndarray
    unseen: np.ndarray
    novel: np.ndarray


@pytest.fixture(scope="session")
def phantom_sets():
    return PhantomSets(*np.split(make_phantom_images(120, image_size=56), 3))


@pytest.fixture(scope="session")
def neighbor_index(phantom_sets):
    images = phantom_sets.training
    return NearestNeighborIndex(images, np.arange(len(images)), images.shape[-1])


@pytest.fixture(scope="session")
def feature_extractor(cpu_device):
    """A feature extractor whose network is tiny and has random weights."""
    torch.manual_seed(0)
    network = timm.create_model("test_resnet", in_chans=1, num_classes=0)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(timm, "create_model", lambda name, **options: network)
        return FeatureExtractor("test_resnet", cpu_device)


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """An image store with 12 images each of the classes `a` and `b`."""
    directory = tmp_path_factory.mktemp("gan")
    files = {f"{'ab'[seed % 2]}/{seed}.png": seed for seed in range(24)}
    return make_image_store(write_files(directory / "source", files), directory / "store")


@pytest.fixture(scope="session")
def splits(store):
    """Per class: 4 validation images, and 2 folds of 4 training images, half of them reserved."""
    rank_in_class = store.table.groupby("label").cumcount()
    is_training = rank_in_class < 8
    columns = {
        "part": np.where(is_training, TRAINING, VALIDATION),
        "fold": np.where(is_training, 1 + rank_in_class % 2, 0),
        "reserved": rank_in_class < 4,
        "thinned": False,
    }
    return DataSplits(pd.DataFrame(columns))
