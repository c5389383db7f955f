"""Training the shared and per-class GANs as tasks."""

import numpy as np
import pytest

from evenscan.compute.config import ComputeConfig
from evenscan.compute.executor import TaskExecutor
from evenscan.compute.run_logger import ImageEvent, RunLogger
from evenscan.data.splits import TRAINING
from evenscan.gan import training_tasks
from evenscan.gan.image_grid import resize_images
from evenscan.gan.records import COMMON_SCOPE, get_fold_scope
from evenscan.gan.training_tasks import (
    GanTrainingInputs,
    select_scope_indices,
    train_class_gans,
    train_shared_gan,
)
from support.gan_inputs import make_tiny_gan_config


class RecordingLogger(RunLogger):
    """Collects the events of a whole run tree, and the names of its ended runs."""

    def __init__(self, path=(), parent=None):
        super().__init__(path)
        self.events = parent.events if parent else []
        self.ended_run_names = parent.ended_run_names if parent else []

    def emit_event(self, event):
        self.events.append(event)

    def get_child(self, name, **tags):
        return RecordingLogger((*self.path, name), parent=self)

    def end(self):
        self.ended_run_names.append(self.path[-1])


@pytest.fixture
def make_inputs(store, splits):
    def make_inputs_with(**overrides):
        config = make_tiny_gan_config(**overrides)
        compute_config = ComputeConfig(device="cpu", precision="fp32")
        return GanTrainingInputs.from_splits(store, splits, config, compute_config, seed=0)

    return make_inputs_with


def test_default_scope_has_only_reserved_images(splits):
    scope_indices = select_scope_indices(splits, per_fold=False)
    assert list(scope_indices) == [COMMON_SCOPE]
    assert np.array_equal(scope_indices[COMMON_SCOPE], splits.reserved_indices)


def test_fold_scope_excludes_test_images_of_its_fold(splits):
    scope_indices = select_scope_indices(splits, per_fold=True)
    assert np.array_equal(scope_indices[COMMON_SCOPE], splits.get_indices(TRAINING))
    for fold in splits.folds:
        indices = set(scope_indices[get_fold_scope(fold)])
        assert indices.isdisjoint(splits.get_fold_test_indices(fold))
        assert indices.issuperset(splits.reserved_indices)


def test_class_gans_fine_tune_shared_gan_at_final_resolution(make_inputs, tmp_path):
    inputs = make_inputs()
    executor = TaskExecutor(tmp_path)
    run_logger = RecordingLogger()

    shared_result = train_shared_gan(inputs, executor, run_logger)
    class_results = dict(train_class_gans(inputs, shared_result.weights, executor, run_logger))

    assert shared_result.real_image_count == 8
    assert [samples.shape for samples in shared_result.samples] == [(8, 7, 7), (8, 14, 14)]
    for result in class_results.values():
        assert result.real_image_count == 4
        assert [(point.image_size, point.images_seen) for point in result.loss_curve] == [(14, 4)]
    assert run_logger.ended_run_names == ["gan shared start", "gan a", "gan b"]


def test_per_fold_trains_one_gan_per_scope_and_class(make_inputs, tmp_path):
    inputs = make_inputs(size=7, per_fold=True, tuning_images=0)
    results = train_class_gans(inputs, None, TaskExecutor(tmp_path), RunLogger())
    assert [(gan_id.name, result.real_image_count) for gan_id, result in results] == [
        ("a", 8),
        ("b", 8),
        ("a, fold-1", 6),
        ("b, fold-1", 6),
        ("a, fold-2", 6),
        ("b, fold-2", 6),
    ]


def test_memorized_previews_are_black(make_inputs, store, splits, tmp_path, monkeypatch):
    images = resize_images(store.images, splits.reserved_indices, 14)
    images[-1] = np.random.default_rng(0).integers(256, size=(14, 14))  # the only novel image
    monkeypatch.setattr(training_tasks, "generate_images", lambda *arguments: images.copy())
    run_logger = RecordingLogger()

    result = train_shared_gan(make_inputs(network="dense"), TaskExecutor(tmp_path), run_logger)

    (samples,) = result.samples
    assert not samples[:-1].any()
    assert np.array_equal(samples[-1], images[-1])
    (image_grid,) = [event.image for event in run_logger.events if isinstance(event, ImageEvent)]
    cell_size = len(image_grid)
    assert not image_grid[:, :-cell_size].any()
