"""Write the servable package: an MLflow model directory with its own code and no pickle."""

import base64
import hashlib
import io
import logging
import shutil
import tempfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from PIL import Image

from evenscan.inference.ood_detector import OodDetector
from evenscan.inference.predictor import (
    HEATMAP_COLUMN,
    ONNX_FILE_NAME,
    OOD_FILE_NAME,
    ModelMetadata,
)
from evenscan.tracking import pyfunc
from evenscan.tracking.model_directory import PACKAGE_HASH_KEY, get_bundled_module_name

SOURCE_DIRECTORY = Path(__file__).parents[1]
# Glob patterns of the modules that are copied into a package. They import only each other.
BUNDLED_MODULES = (
    "__init__.py",
    "errors.py",
    "telemetry.py",
    "utils/cpu_count.py",
    "utils/versioned_json.py",
    "imaging/*.py",
    "inference/*.py",
    "tracking/pyfunc.py",
)
SERVING_REQUIREMENTS = (
    "imagecodecs",
    "mlflow",
    "numpy",
    "onnxruntime",
    "pandas",
    "pillow",
    "pydicom",
)
STRING_COLUMNS = ("label", "warning", "model")
PACKAGE_HASH_LENGTH = 16  # hexadecimal digits
EXAMPLE_IMAGE_SHAPE = (16, 16)


def write_model_package(
    package_directory: Path, onnx_path: Path, ood_detector: OodDetector, metadata: ModelMetadata
) -> str:
    """Write an MLflow pyfunc model, and return its name, `<metadata.model_name>/<package hash>`.

    Args:
        package_directory: The directory to create.
        onnx_path: The exported classifier.
        ood_detector: Fitted to the features of that file.
        metadata: Its `model_name` has no package hash yet.
    """
    logging.getLogger("mlflow").setLevel(logging.WARNING)
    package_hash = _compute_package_hash(onnx_path, ood_detector, metadata)
    metadata = replace(metadata, model_name=f"{metadata.model_name}/{package_hash}")
    module_name = get_bundled_module_name(package_hash)
    with tempfile.TemporaryDirectory() as temporary_directory:
        code_directory = Path(temporary_directory, module_name)
        _copy_bundled_modules(code_directory)

        data_directory = Path(temporary_directory, package_hash)
        data_directory.mkdir()
        shutil.copyfile(onnx_path, data_directory / ONNX_FILE_NAME)
        ood_detector.save(data_directory / OOD_FILE_NAME)
        metadata.save(data_directory)

        mlflow.pyfunc.save_model(
            package_directory,
            loader_module=pyfunc.__name__.replace("evenscan", module_name),
            data_path=str(data_directory),
            code_paths=[str(code_directory)],
            signature=_build_signature(metadata),
            input_example=_build_input_example(),
            pip_requirements=[f"{name}=={version(name)}" for name in SERVING_REQUIREMENTS],
            metadata={PACKAGE_HASH_KEY: package_hash, "phantom": metadata.is_phantom},
        )
    return metadata.model_name


def list_bundled_files() -> list[Path]:
    """Return the source files that match `BUNDLED_MODULES`, in sorted order."""
    return sorted(path for pattern in BUNDLED_MODULES for path in SOURCE_DIRECTORY.glob(pattern))


def _compute_package_hash(
    onnx_path: Path, ood_detector: OodDetector, metadata: ModelMetadata
) -> str:
    """Hash everything that determines the model's predictions, including the bundled code."""
    digest = hashlib.sha256(repr(metadata).encode())
    for path in [onnx_path, *list_bundled_files()]:
        digest.update(path.read_bytes())
    for array in ood_detector.to_dict().values():
        digest.update(array.tobytes())
    return digest.hexdigest()[:PACKAGE_HASH_LENGTH]


def _copy_bundled_modules(code_directory: Path) -> None:
    for source_path in list_bundled_files():
        target_path = code_directory / source_path.relative_to(SOURCE_DIRECTORY)
        target_path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source_path, target_path)


def _build_input_example() -> pd.DataFrame:
    """Build a request with a gray gradient: the package stores it, so it is no patient's image."""
    png_file = io.BytesIO()
    Image.linear_gradient("L").resize(EXAMPLE_IMAGE_SHAPE).save(png_file, "PNG")
    return pd.DataFrame({pyfunc.IMAGE_COLUMN: [base64.b64encode(png_file.getvalue()).decode()]})


def _build_signature(metadata: ModelMetadata) -> ModelSignature:
    output_specs = [
        ColSpec("string" if column in STRING_COLUMNS else "double", column)
        for column in metadata.output_columns
    ]
    return ModelSignature(
        # A string column, because MLflow decodes a binary one for only some request formats.
        inputs=Schema([ColSpec("string", pyfunc.IMAGE_COLUMN)]),
        outputs=Schema([*output_specs, ColSpec("string", HEATMAP_COLUMN, required=False)]),
        params=ParamSchema([ParamSpec(pyfunc.EXPLAIN_PARAMETER, "boolean", default=False)]),
    )
