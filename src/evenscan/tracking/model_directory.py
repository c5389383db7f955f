"""Read and replace a model package on disk, without the slow import of MLflow or pandas."""

import re
import shutil
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruamel.yaml import YAML

from evenscan.errors import UserError, is_out_of_memory
from evenscan.utils.atomic_io import remove_path

if TYPE_CHECKING:
    from evenscan.imaging.types import ImageArray
    from evenscan.inference.predictor import PredictionRow

MLMODEL_FILE_NAME = "MLmodel"
MODEL_CARD_FILE_NAME = "MODEL_CARD.md"
RECIPE_FILE_NAME = "recipe.yaml"
PACKAGE_HASH_KEY = "package_hash"  # in the `metadata` of MLmodel
BUNDLED_MODULE_PATTERN = re.compile(r"evenscan_(?P<package_hash>[0-9a-f]{16})")
TOP_LEVEL_FILE_NAMES = (
    MLMODEL_FILE_NAME,
    MODEL_CARD_FILE_NAME,
    RECIPE_FILE_NAME,
    "conda.yaml",
    "input_example.json",
    "python_env.yaml",
    "requirements.txt",
    "serving_input_example.json",
)


class PackagedPredictor:
    """One interface to the `Predictor` in a model package of any release.

    Args:
        predictor: An instance of the package's own `Predictor` class.
        user_error_type: The package's own `UserError`, which is not the installed class.

    Attributes:
        model_name: `<data.name>/<package hash>`.
        output_columns: The keys of each predicted row, without the optional heatmap.
    """

    model_name: str
    output_columns: list[str]

    def __init__(self, predictor: Any, user_error_type: type[Exception]):
        self._user_error_type = user_error_type
        if hasattr(predictor, "metadata"):
            self.model_name = predictor.metadata.model_name
            self.output_columns = predictor.metadata.output_columns
            self._decode_image = predictor.decode_image
            self._predict = predictor.predict
        else:  # the member names in packages of evenscan 0.1
            self.model_name = predictor.about.model
            self.output_columns = predictor.about.columns
            self._decode_image = predictor.read
            self._predict = predictor.answer

    def decode_image(self, file_content: bytes) -> "ImageArray":
        """Decode an image file to the model's input size.

        Raises:
            UserError: If `file_content` is not a supported image.
            MemoryError: If there is too little memory to decode it.
        """
        try:
            image: ImageArray = self._decode_image(file_content)
        except self._user_error_type as error:
            if is_out_of_memory(error):  # a package of evenscan 0.1 reports a damaged file
                raise MemoryError("too little memory to decode an image") from error
            raise UserError(str(error)) from error
        return image

    def predict(
        self, images: Sequence["ImageArray"], explain: bool = False
    ) -> list["PredictionRow"]:
        """Return one row per decoded image, with a heatmap if `explain` is true."""
        rows: list[PredictionRow] = self._predict(images, explain)
        return rows


def read_package_hash(package_directory: Path) -> str:
    """Return the content hash that names the package's code and data directories."""
    try:
        mlmodel = YAML(typ="safe").load(package_directory / MLMODEL_FILE_NAME)
        return str(mlmodel["metadata"][PACKAGE_HASH_KEY])
    except (OSError, KeyError):
        raise UserError(
            f"{package_directory} contains no evenscan model. Run `dvc repro` to train one."
        ) from None


def get_data_directory(package_directory: Path) -> Path:
    """Return the directory that `Predictor` loads."""
    return package_directory / "data" / read_package_hash(package_directory)


def get_bundled_module_name(package_hash: str) -> str:
    """Return the top-level module name of the code in a package.

    Each package has a unique name, so that a process that has imported evenscan or another
    package still runs exactly the code that this model was evaluated with.
    """
    return f"evenscan_{package_hash}"


def load_packaged_predictor(package_directory: Path) -> PackagedPredictor:
    """Load a model with the code in its package, as its server does, not the installed code."""
    module_name = get_bundled_module_name(read_package_hash(package_directory))
    # An earlier copy of this package may have been deleted since, and its code imports lazily.
    for name in [name for name in sys.modules if name.partition(".")[0] == module_name]:
        del sys.modules[name]
    sys.path.append(str(package_directory / "code"))
    sys.dont_write_bytecode = True  # __pycache__ directories would modify the package
    predictor_module = import_module(f"{module_name}.inference.predictor")
    errors_module = import_module(f"{module_name}.errors")
    predictor = predictor_module.Predictor(get_data_directory(package_directory))
    return PackagedPredictor(predictor, errors_module.UserError)


def copy_package_files(source_directory: Path, output_directory: Path) -> None:
    """Copy a package to a new directory, without any other files that are stored beside it."""
    for directory in _list_hashed_directories(read_package_hash(source_directory)):
        shutil.copytree(
            source_directory / directory,
            output_directory / directory,
            ignore=shutil.ignore_patterns("__pycache__"),
        )
    for file_name in TOP_LEVEL_FILE_NAMES:
        if (source_directory / file_name).exists():
            shutil.copyfile(source_directory / file_name, output_directory / file_name)


def replace_package(source_directory: Path, target_directory: Path) -> None:
    """Copy a package over `target_directory`, which holds a complete model at every moment.

    The target is a regular directory, and no portable system call swaps two of those. But code
    and data are stored under the package hash, so both packages can coexist until MLmodel, which
    names one of them, is replaced atomically. Files that belong to no package are kept.
    """
    relative_paths = [path.relative_to(source_directory) for path in source_directory.rglob("*")]
    # MLmodel is last. Code precedes data, since `_remove_other_packages` searches for code.
    relative_paths.sort(key=lambda path: (path == Path(MLMODEL_FILE_NAME), path))
    temporary_path = target_directory.with_name(f".{target_directory.name}.partial")
    for relative_path in relative_paths:
        source_path = source_directory / relative_path
        if source_path.is_file():
            target_path = target_directory / relative_path
            target_path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source_path, temporary_path)
            temporary_path.replace(target_path)
    _remove_other_packages(target_directory)


def _remove_other_packages(package_directory: Path) -> None:
    """Delete the code and data of every package, complete or not, that MLmodel does not name."""
    current_hash = read_package_hash(package_directory)
    for code_directory in list(package_directory.glob("code/*")):
        match = BUNDLED_MODULE_PATTERN.fullmatch(code_directory.name)
        if match and match["package_hash"] != current_hash:
            for directory in _list_hashed_directories(match["package_hash"]):
                remove_path(package_directory / directory)


def _list_hashed_directories(package_hash: str) -> list[Path]:
    """Return the relative paths of a package's data directory and code directory."""
    return [Path("data", package_hash), Path("code", get_bundled_module_name(package_hash))]
