"""The local files that `classifier.weights` names, and their fingerprint."""

from collections.abc import Iterable
from pathlib import Path

from evenscan.errors import UserError
from evenscan.pipeline import paths
from evenscan.utils.hashing import hash_file

LINEAGE_FILE_NAMES = (paths.LINEAGE_FILE_NAME, paths.TRAINING_SUMMARY_FILE_NAME)


def list_weights_files(weights_sources: Iterable[str]) -> dict[str, Path]:
    """Return the path of each value of `classifier.weights` that is a file, in sorted order."""
    return {source: Path(source) for source in sorted(weights_sources) if Path(source).is_file()}


def compute_weights_fingerprint(weights_sources: Iterable[str]) -> str:
    """Return a line for each weights file, and for each file next to it that holds its lineage."""
    lines = []
    for weights_path in list_weights_files(weights_sources).values():
        lines.append(f"{hash_file(weights_path)} classifier.weights\n")
        for file_name in LINEAGE_FILE_NAMES:
            path = weights_path.with_name(file_name)
            if path.is_file():
                lines.append(f"{hash_file(path)} classifier.weights {file_name}\n")
    return "".join(lines)


def check_weights_location(weights_source: str) -> None:
    """Raise `UserError` if the value names a file in the output directory of the `train` stage."""
    output_directory = paths.get_project_root() / paths.CLASSIFIER
    if Path(weights_source).parent.resolve() in (output_directory, paths.CLASSIFIER.resolve()):
        raise UserError(
            f"classifier.weights is `{weights_source}`, but DVC deletes {paths.CLASSIFIER} before "
            "it runs `train`. Copy that whole directory, for example to models/initial, and set "
            "classifier.weights to the file in the copy."
        )
