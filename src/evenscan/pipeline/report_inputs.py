"""Load the results and the images that the report shows."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from evenscan.data.datasets import ImageDataset, Indices
from evenscan.data.experiment_data import ExperimentData
from evenscan.data.splits import HOLDOUT, SPLIT_NAMES
from evenscan.data.store import ImageStore
from evenscan.evaluation.prediction_tables import PredictionTable
from evenscan.gan.image_grid import make_image_grid, resize_images
from evenscan.gan.records import COMMON_SCOPE, QualityReport
from evenscan.pipeline.artifacts.audit import load_audit_result
from evenscan.pipeline.artifacts.classifier import load_training_summary
from evenscan.pipeline.artifacts.comparison import load_comparison
from evenscan.pipeline.artifacts.crossval import load_crossval_results
from evenscan.pipeline.artifacts.generators import load_generators_manifest, load_sample_grid
from evenscan.pipeline.artifacts.out_of_fold import load_out_of_fold_predictions
from evenscan.pipeline.artifacts.package import load_package_summary
from evenscan.pipeline.artifacts.pools import load_pool, load_quality_report
from evenscan.pipeline.artifacts.registration import load_registration
from evenscan.pipeline.artifacts.search import load_search_results
from evenscan.pipeline.artifacts.split_predictions import load_split_predictions
from evenscan.reporting.report_data import (
    ClassGenerator,
    CrossvalData,
    DatasetSummary,
    GeneratorData,
    GeneratorFailure,
    RealImages,
    ReportData,
    TrainedGenerator,
)

POOL_GRID_SHAPE = (2, 6)


def load_report_data(experiment_data: ExperimentData, params_yaml: str) -> ReportData:
    """Load the outputs of every stage before `report`."""
    class_names = experiment_data.store.class_names
    training = load_training_summary()
    holdout_predictions = load_split_predictions(HOLDOUT, class_names)
    return ReportData(
        dataset=_summarize_dataset(experiment_data, holdout_predictions),
        generators=_load_generator_data(class_names),
        search_results=load_search_results(),
        crossval=_load_crossval_data(class_names, training.arm_name),
        training=training,
        package=load_package_summary(),
        holdout_predictions=holdout_predictions,
        audit=load_audit_result(),
        registration=load_registration(),
        params_yaml=params_yaml,
    )


def load_real_images(data: ReportData, store: ImageStore) -> RealImages:
    """Load the images that the audit flagged, and those nearest to the synthetic images.

    Images with a burned-in annotation are excluded, because it may name the patient.
    """
    excluded_ids = set(data.audit.burned_in_image_ids)
    flagged_ids = [
        image.image_id
        for image in data.audit.confident_errors + data.audit.label_issues
        if image.image_id not in excluded_ids
    ]
    flagged_images = store.images[_find_store_indices(store, flagged_ids)]
    pair_grids = _make_pair_grids(data.generators, store, excluded_ids) if data.generators else {}
    return RealImages(
        flagged_images=dict(zip(flagged_ids, flagged_images, strict=True)),
        nearest_pair_grids=pair_grids,
    )


def _summarize_dataset(
    experiment_data: ExperimentData, holdout_predictions: PredictionTable
) -> DatasetSummary:
    store = experiment_data.store
    splits = experiment_data.splits
    rare_class = experiment_data.rare_class
    has_rare_class = holdout_predictions.y_true[:, store.class_names.index(rare_class)]
    rare_groups = store.get_group_indices(holdout_predictions.indices[has_rare_class])
    thinned_indices = np.flatnonzero(splits.table["thinned"])
    return DatasetSummary(
        class_names=store.class_names,
        rare_class=rare_class,
        is_phantom=store.is_phantom,
        is_multi_label=store.is_multi_label,
        data_hash=store.data_hash,
        notes=[*store.notes, *splits.get_warnings()],
        source_counts=store.source_counts,
        split_counts={name: store.count_classes(splits.get_indices(name)) for name in SPLIT_NAMES},
        reserved_counts=store.count_classes(splits.reserved_indices),
        thinned_counts=store.count_classes(thinned_indices) if len(thinned_indices) else None,
        holdout_rare_group_count=len(np.unique(rare_groups)),
    )


def _load_crossval_data(class_names: list[str], selected_arm: str) -> CrossvalData | None:
    comparison = load_comparison()
    predictions = load_out_of_fold_predictions(class_names)
    if comparison is None or predictions is None:
        return None
    return CrossvalData(
        results=load_crossval_results(),
        comparison=comparison,
        selected_arm=selected_arm,
        predictions=predictions.select_arm(selected_arm),
    )


def _load_generator_data(class_names: list[str]) -> GeneratorData | None:
    manifest = load_generators_manifest()
    if not manifest.scopes:
        return None
    quality_report = load_quality_report()
    pool = load_pool(COMMON_SCOPE).dataset

    shared_generator = None
    if manifest.shared_generator:
        sample_grid = load_sample_grid(manifest.shared_generator)
        shared_generator = TrainedGenerator(manifest.shared_generator, sample_grid)

    class_generators = {}
    for label, class_name in enumerate(class_names):
        entry = manifest.scopes[COMMON_SCOPE][class_name]
        class_generators[class_name] = ClassGenerator(
            entry=entry,
            sample_grid=load_sample_grid(entry),
            quality=quality_report.scopes[COMMON_SCOPE][class_name],
            pool_grid=_make_pool_grid(pool, label),
        )
    return GeneratorData(
        shared_generator=shared_generator,
        class_generators=class_generators,
        failures=_list_generator_failures(quality_report),
        feature_network=quality_report.config.pool.feature_network,
    )


def _list_generator_failures(quality_report: QualityReport) -> list[GeneratorFailure]:
    return [
        GeneratorFailure(class_name, scope, quality.failure_mode)
        for scope, qualities in quality_report.scopes.items()
        for class_name, quality in qualities.items()
        if quality.failure_mode
    ]


def _make_pool_grid(pool: ImageDataset, label: int) -> Image.Image | None:
    """Tile the first synthetic images of a class, repeating them if there are too few."""
    class_indices = pool.indices[pool.labels == label]
    if len(class_indices) == 0:
        return None
    grid_indices = np.resize(class_indices, POOL_GRID_SHAPE)
    return make_image_grid(list(pool.images[grid_indices]))


def _make_pair_grids(
    generators: GeneratorData, store: ImageStore, excluded_ids: set[str]
) -> dict[str, Image.Image]:
    """For each class in the pool, tile synthetic images above their nearest training images.

    A pair whose training image is in `excluded_ids` is omitted.
    """
    pool_images = load_pool(COMMON_SCOPE).dataset.images
    grids = {}
    for class_name, generator in generators.class_generators.items():
        pairs = [
            pair
            for pair in generator.quality.nearest_pairs
            if pair.real_image_id not in excluded_ids
        ]
        if not pairs:
            continue
        synthetic_images = pool_images[[pair.synthetic_index for pair in pairs]]
        real_indices = _find_store_indices(store, [pair.real_image_id for pair in pairs])
        real_images = resize_images(store.images, real_indices, pool_images.shape[-1])
        grids[class_name] = make_image_grid([synthetic_images, real_images])
    return grids


def _find_store_indices(store: ImageStore, image_ids: Iterable[str]) -> Indices:
    """Return the index of the first stored image with each id."""
    return np.array([np.argmax(store.table["id"] == image_id) for image_id in image_ids], dtype=int)
