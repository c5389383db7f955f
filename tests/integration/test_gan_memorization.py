"""The pipeline with generators that output their training images."""

import numpy as np
from PIL import Image

from evenscan.gan import pool_builder, training_tasks
from evenscan.gan.image_grid import resize_images
from evenscan.pipeline.artifacts.data import load_experiment_data
from support.project import ALL_STAGES, Project

GAN_IMAGE_SIZE = 14


def generate_training_images(generator, image_count, *args, **kwargs):
    """Replace `generate_images` with a generator that has memorized its training set."""
    data = load_experiment_data()
    indices = np.resize(data.splits.reserved_indices, image_count)
    return resize_images(data.store.images, indices, GAN_IMAGE_SIZE)


def test_memorized_images_are_neither_stored_nor_shown_nor_trained_on(tmp_path, monkeypatch):
    overrides = [
        f"gan.size={GAN_IMAGE_SIZE}",
        "search.strategy=none",
        "ingest.classes=[Clear, Lobar]",
    ]
    project = Project.create(tmp_path, overrides)
    for module in (training_tasks, pool_builder):
        monkeypatch.setattr(module, "generate_images", generate_training_images)
    project.run_stages(*ALL_STAGES)

    assert project.read_json("data/pools/common/pools.json")["counts"] == {"Clear": 0, "Lobar": 0}
    sample_grid_paths = list((project.root / "mlruns").rglob("samples-*.png"))
    assert sample_grid_paths
    for path in sample_grid_paths:
        assert not np.asarray(Image.open(path)).any()
    excluded_arms = project.read_json("models/classifier/fit.json")["barred"]
    assert excluded_arms == {"injected": "Clear is copying, Lobar is copying"}
    assert "The pool has no images of this class" in project.read_text("reports/report.html")
