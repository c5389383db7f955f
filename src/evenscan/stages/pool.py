"""The `pool` stage: evaluate the generators and sample their pools. Without any, it skips torch."""

import logging
from collections.abc import Mapping
from pathlib import Path

from evenscan.compute.executor import TaskExecutor
from evenscan.config.schema import Params
from evenscan.data.splits import VALIDATION
from evenscan.gan.records import (
    FAILURE_MODE_LABELS,
    MIN_UNSEEN_IMAGE_COUNT,
    FailureMode,
    GenerationConfig,
    GeneratorQuality,
    GeneratorsManifest,
    QualityReport,
)
from evenscan.gan.synthetic_pool import SyntheticPool
from evenscan.pipeline import paths
from evenscan.pipeline.artifacts.data import load_experiment_data
from evenscan.pipeline.artifacts.generators import (
    get_generator_weights_path,
    load_generator_lineage,
    load_generators_manifest,
)
from evenscan.pipeline.artifacts.pools import (
    get_pool_directory,
    save_pool_lineage,
    save_quality_report,
)
from evenscan.pipeline.context import StageContext
from evenscan.utils.garbage_collection import suspend_gc
from evenscan.utils.progress import track_progress

logger = logging.getLogger(__name__)


def run(params: Params, stage_context: StageContext) -> None:
    """Write data/pools: one pool per scope, and quality.json."""
    manifest = load_generators_manifest()
    output_directory = stage_context.get_output_path(paths.POOLS)
    scope_qualities = {}
    if manifest.scopes:
        scope_qualities = _build_pools(params, stage_context, manifest, output_directory)
    config = GenerationConfig(gan=manifest.config, pool=params.pool)
    save_quality_report(output_directory, QualityReport(config=config, scopes=scope_qualities))
    for scope, qualities in scope_qualities.items():
        pool = SyntheticPool.load(get_pool_directory(output_directory, scope))
        _log_pool_summary(scope, pool, qualities)


def _build_pools(
    params: Params,
    stage_context: StageContext,
    manifest: GeneratorsManifest,
    output_directory: Path,
) -> dict[str, dict[str, GeneratorQuality]]:
    """Write each scope's pool, and return the evaluations by scope and then by class name."""
    with suspend_gc():  # these import torch and MLflow
        from evenscan.compute.device import select_device
        from evenscan.gan.feature_extractor import FeatureExtractor
        from evenscan.gan.pool_builder import PoolBuilder
        from evenscan.pipeline.mlflow_runs import start_stage_run

    data = load_experiment_data()
    device_config = select_device(params.compute)
    builder = PoolBuilder(
        store=data.store,
        validation_indices=data.splits.get_indices(VALIDATION),
        gan_config=manifest.config,
        pool_config=params.pool,
        feature_extractor=FeatureExtractor(params.pool.feature_network, device_config),
        device_config=device_config,
        seed=params.seed,
    )
    # The tasks read weights files and share a network on this machine, so they never run on Ray.
    executor = TaskExecutor(stage_context.work_directory, params.compute.checkpoint_seconds)

    scope_qualities = {}
    with (
        start_stage_run(stage_context, params.data.name, data.store) as run_logger,
        track_progress("Evaluating and sampling generators", len(manifest.scopes)) as on_progress,
    ):
        run_logger.log_params(params.pool.model_dump())
        for scope, entries in manifest.scopes.items():
            lineage = load_generator_lineage(scope)
            weights_paths = {
                class_name: get_generator_weights_path(entry)
                for class_name, entry in entries.items()
            }
            qualities = builder.build_pool(
                scope,
                get_pool_directory(output_directory, scope),
                weights_paths=weights_paths,
                training_indices=lineage.find_indices(data.store.table),
                executor=executor,
                on_progress=on_progress,
            )
            save_pool_lineage(output_directory, scope, lineage)
            metrics = {class_name: quality.metrics for class_name, quality in qualities.items()}
            run_logger.log_metrics({scope: metrics})
            run_logger.log_json(f"{scope}.json", qualities)
            scope_qualities[scope] = qualities
    return scope_qualities


def _log_pool_summary(
    scope: str, pool: SyntheticPool, qualities: Mapping[str, GeneratorQuality]
) -> None:
    logger.info("Pool %s (%s): %s synthetic images", pool.version, scope, f"{len(pool.dataset):,}")
    for class_name, quality in qualities.items():
        if quality.failure_mode != FailureMode.NONE:
            logger.warning(
                "The generator of class %s (%s) failed the quality check: %s.",
                class_name,
                scope,
                FAILURE_MODE_LABELS[quality.failure_mode],
            )
        elif not quality.is_evaluated:
            logger.warning(
                "The generator of class %s (%s) was not evaluated: that needs %s validation "
                "images, and the class has %s. Its samples remain usable.",
                class_name,
                scope,
                MIN_UNSEEN_IMAGE_COUNT,
                quality.metrics.unseen_image_count,
            )
