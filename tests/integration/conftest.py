import os

import pytest

from support.project import SINGLE_ARM_OVERRIDES, Project
from support.project_cache import ProjectCache

# In descending order of duration.
SLOWEST_MODULES = (
    "test_pipeline",
    "test_dvc_mlflow_workflows",
    "test_ray_execution",
    "test_interrupt_and_resume",
    "test_retrain",
    "test_wheel_installation",
    "test_paper_recipes",
)


def pytest_collection_modifyitems(items):
    """Start the slowest modules first, so that the pytest-xdist workers finish together."""
    ranks = {name: rank for rank, name in enumerate(SLOWEST_MODULES)}
    items.sort(key=lambda item: ranks.get(item.path.stem, len(ranks)))


@pytest.fixture(scope="session")
def project_cache(tmp_path_factory):
    session_directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        session_directory = session_directory.parent  # each worker has a subdirectory
    cache_directory = session_directory / "projects"
    cache_directory.mkdir(exist_ok=True)
    return ProjectCache(cache_directory)


def build_single_arm_project(directory):
    overrides = [
        *SINGLE_ARM_OVERRIDES,
        "ingest={phantom_images: 400, max_per_class: 40}",
        "train.epochs=2",
    ]
    project = Project.create(directory, overrides)
    project.reproduce()
    project.commit()
    return project


@pytest.fixture
def single_arm_project(project_cache, tmp_path):
    """A committed project that DVC has run on phantoms, for 2 epochs. Version 1 is the champion."""
    return project_cache.copy_project(build_single_arm_project, tmp_path)
