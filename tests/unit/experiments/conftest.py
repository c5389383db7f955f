"""Training inputs that are built without a project directory."""

import numpy as np
import pytest

from evenscan.compute.config import ComputeConfig
from evenscan.compute.executor import TaskExecutor
from evenscan.data.config import SplitConfig
from evenscan.data.datasets import ImageDataset
from evenscan.data.experiment_data import ExperimentData
from evenscan.data.lineage import Lineage, PatientKey
from evenscan.data.splitting import split_images
from evenscan.experiments.training_inputs import TrainingInputs
from evenscan.gan.records import COMMON_SCOPE
from evenscan.gan.synthetic_pool import SyntheticPool
from support.experiments import RecordingLogger
from support.factories import make_image_store

POOL_IMAGES_PER_CLASS = 8


@pytest.fixture(scope="session")
def training_inputs(tmp_path_factory):
    """Imbalanced phantoms in two folds, and a pool of noise whose lineage is the reserved set."""
    store_directory = tmp_path_factory.mktemp("experiments") / "store"
    store = make_image_store("phantom", store_directory, phantom_images=200)
    splits = split_images(store.index, SplitConfig(folds=2, holdout=0.2, validation=0.2))
    patient_key = PatientKey(b"secret")

    labels = np.repeat(np.arange(len(store.class_names)), POOL_IMAGES_PER_CLASS)
    images = np.random.default_rng(0).integers(256, size=(len(labels), 32, 32), dtype=np.uint8)
    pool = SyntheticPool(
        version="noise",
        class_counts=dict.fromkeys(store.class_names, POOL_IMAGES_PER_CLASS),
        dataset=ImageDataset(images, np.arange(len(labels)), labels),
    )
    pool_lineage = Lineage.from_images(store.table.iloc[splits.reserved_indices], patient_key)
    return TrainingInputs(
        data=ExperimentData(store, splits, patient_key),
        pools={COMMON_SCOPE: pool},
        pool_lineages={COMMON_SCOPE: pool_lineage},
        compute_config=ComputeConfig(device="cpu", precision="fp32"),
    )


@pytest.fixture
def executor(tmp_path):
    return TaskExecutor(tmp_path)


@pytest.fixture
def run_logger():
    return RecordingLogger()
