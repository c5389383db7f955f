"""Loading a model version's package, with its own inference code, and its lineage."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlflow.entities.model_registry import ModelVersion

from evenscan.data.lineage import Lineage
from evenscan.evaluation.promotion import RegisteredModel
from evenscan.inference.predictor import ModelMetadata
from evenscan.pipeline import paths
from evenscan.tracking.model_directory import get_data_directory, load_packaged_predictor
from evenscan.tracking.registry import MODEL_ARTIFACT_PATH, Registry


def load_registered_model(
    version: ModelVersion, package_directory: Path, lineage: Lineage | None
) -> RegisteredModel:
    """Load the package of `version` from a directory, which must outlive the result."""
    return RegisteredModel(
        version=int(version.version),
        metadata=ModelMetadata.load(get_data_directory(package_directory)),
        predictor=load_packaged_predictor(package_directory.resolve()),
        lineage=lineage,
    )


@contextmanager
def open_registered_model(registry: Registry, version: ModelVersion) -> Iterator[RegisteredModel]:
    """Download and load a version. Its files are kept meanwhile, since its code imports lazily."""
    lineage = None
    if registry.has_artifact(version, paths.LINEAGE_FILE_NAME):
        with registry.download_artifact(version, paths.LINEAGE_FILE_NAME) as lineage_path:
            lineage = Lineage.load(lineage_path)
    with registry.download_artifact(version, MODEL_ARTIFACT_PATH) as package_directory:
        yield load_registered_model(version, package_directory, lineage)
