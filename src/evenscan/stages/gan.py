"""The `gan` stage: train one generator per class. If `gan.enabled` is false, it skips torch."""

from pathlib import Path

from evenscan.config.schema import Params
from evenscan.data.lineage import Lineage
from evenscan.gan.records import GeneratorEntry, GeneratorsManifest
from evenscan.pipeline import paths
from evenscan.pipeline.artifacts.data import load_experiment_data
from evenscan.pipeline.artifacts.generators import (
    save_class_generator,
    save_generator_lineage,
    save_generators_manifest,
    save_shared_generator,
)
from evenscan.pipeline.context import StageContext
from evenscan.utils.garbage_collection import suspend_gc


def run(params: Params, stage_context: StageContext) -> None:
    """Write models/generators: the weights, sample grids, lineage and generators.json."""
    output_directory = stage_context.get_output_path(paths.GENERATORS)
    if params.gan.enabled:
        manifest = _train_generators(params, stage_context, output_directory)
    else:
        manifest = GeneratorsManifest(config=params.gan)
    save_generators_manifest(output_directory, manifest)


def _train_generators(
    params: Params, stage_context: StageContext, output_directory: Path
) -> GeneratorsManifest:
    """Train the GANs, and save each generator as soon as it is finished."""
    with suspend_gc():  # these import torch and MLflow
        from evenscan.gan.training_tasks import (
            GanTrainingInputs,
            train_class_gans,
            train_shared_gan,
        )
        from evenscan.pipeline.mlflow_runs import start_stage_run

    data = load_experiment_data()
    inputs = GanTrainingInputs.from_splits(
        data.store, data.splits, params.gan, params.compute, params.seed
    )
    for scope, indices in inputs.scope_indices.items():
        lineage = Lineage.from_images(data.store.table.iloc[indices], data.patient_key)
        save_generator_lineage(output_directory, scope, lineage)

    with (
        start_stage_run(stage_context, params.data.name, data.store) as run_logger,
        stage_context.open_executor(params.compute) as executor,
    ):
        run_logger.log_params({"seed": params.seed, "gan": params.gan})

        shared_entry = None
        shared_weights = None
        if params.gan.tuning_images > 0:
            shared_result = train_shared_gan(inputs, executor, run_logger)
            shared_entry = save_shared_generator(output_directory, shared_result)
            shared_weights = shared_result.weights

        scopes: dict[str, dict[str, GeneratorEntry]] = {scope: {} for scope in inputs.scope_indices}
        for gan_id, result in train_class_gans(inputs, shared_weights, executor, run_logger):
            scopes[gan_id.scope][gan_id.class_name] = save_class_generator(
                output_directory, gan_id.scope, gan_id.label, result
            )
    return GeneratorsManifest(config=params.gan, shared_generator=shared_entry, scopes=scopes)
