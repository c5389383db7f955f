"""The output of the `gan` stage: models/generators.

The `save_*` functions take the stage's pending output directory. The others read the finished one.
"""

from pathlib import Path

from PIL import Image
from safetensors.numpy import save_file

from evenscan.data.lineage import Lineage
from evenscan.gan.image_grid import make_image_grid
from evenscan.gan.records import GanTrainingResult, GeneratorEntry, GeneratorsManifest
from evenscan.pipeline import paths
from evenscan.utils.records import read_json, write_json

SHARED_GENERATOR_STEM = "start"


def load_generators_manifest() -> GeneratorsManifest:
    """Load generators.json."""
    return read_json(paths.GENERATORS / paths.GENERATORS_MANIFEST_FILE_NAME, GeneratorsManifest)


def save_generators_manifest(output_directory: Path, manifest: GeneratorsManifest) -> None:
    """Write generators.json."""
    write_json(output_directory / paths.GENERATORS_MANIFEST_FILE_NAME, manifest)


def load_generator_lineage(scope: str) -> Lineage:
    """Load the lineage of the real images that the generators of `scope` were trained on."""
    return Lineage.load(paths.GENERATORS / scope / paths.LINEAGE_FILE_NAME)


def save_generator_lineage(output_directory: Path, scope: str, lineage: Lineage) -> None:
    """Write the lineage of the real images that the generators of `scope` are trained on."""
    scope_directory = output_directory / scope
    scope_directory.mkdir(parents=True, exist_ok=True)
    lineage.save(scope_directory / paths.LINEAGE_FILE_NAME)


def get_generator_weights_path(entry: GeneratorEntry) -> Path:
    """Return the path of a generator's weights, for `gan.factory.load_generator`."""
    return paths.GENERATORS / entry.weights_path


def load_sample_grid(entry: GeneratorEntry) -> Image.Image:
    """Load a generator's grid of samples, which has one row per trained resolution."""
    return Image.open(paths.GENERATORS / entry.samples_path)


def save_shared_generator(output_directory: Path, result: GanTrainingResult) -> GeneratorEntry:
    """Write the generator that was pretrained on all classes, and return its manifest entry."""
    return _save_generator(output_directory, SHARED_GENERATOR_STEM, result)


def save_class_generator(
    output_directory: Path, scope: str, label: int, result: GanTrainingResult
) -> GeneratorEntry:
    """Write the generator of one class, and return its manifest entry."""
    # The files are named by label, because a class name need not be a valid file name.
    return _save_generator(output_directory, f"{scope}/class-{label}", result)


def _save_generator(output_directory: Path, stem: str, result: GanTrainingResult) -> GeneratorEntry:
    entry = GeneratorEntry(
        weights_path=f"{stem}.safetensors",
        samples_path=f"{stem}.png",
        real_image_count=result.real_image_count,
        loss_curve=result.loss_curve,
    )
    weights_path = output_directory / entry.weights_path
    weights_path.parent.mkdir(parents=True, exist_ok=True)
    save_file(result.weights.ema_generator, weights_path)
    make_image_grid(result.samples).save(output_directory / entry.samples_path)
    return entry
