"""`evenscan init`: create a project."""

import shutil
from importlib.metadata import distribution
from pathlib import Path

from dulwich.repo import Repo

from evenscan.cli.git_ignore import append_missing_patterns
from evenscan.config.io import save_params
from evenscan.config.recipes import compose_params
from evenscan.errors import UserError
from evenscan.pipeline import paths

INITIAL_RECIPE = "quick"
IGNORE_FILE_NAMES = (".gitignore", ".dvcignore")


def init_project(project_directory: Path) -> None:
    """Create the pipeline files, params.yaml and a Git repository. No file is overwritten."""
    template_directory = _get_template_directory()
    pipeline_path = project_directory / paths.PIPELINE
    template_pipeline = (template_directory / paths.PIPELINE).read_bytes()
    if pipeline_path.exists() and pipeline_path.read_bytes() != template_pipeline:
        raise UserError(
            f"{project_directory} has another {paths.PIPELINE}. "
            "Move that file, or choose a different directory."
        )
    try:
        _copy_template(template_directory, project_directory)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise UserError(f"Could not create {error.filename}: {error.strerror}.") from error

    params_path = project_directory / paths.PARAMS
    if not params_path.exists():
        save_params(params_path, compose_params({}, INITIAL_RECIPE))
    if not (project_directory / ".git").exists():
        Repo.init(project_directory)

    print(f"Created a project in {project_directory}. In that directory, run:")
    print("  evenscan use quick --data path/to/data   # skip this to train on generated phantoms")
    print("  dvc repro")


def _get_template_directory() -> Path:
    """Return the directory into which the wheel build copies files from the repository root."""
    return Path(str(distribution("evenscan").locate_file("evenscan/template")))


def _copy_template(template_directory: Path, project_directory: Path) -> None:
    for template_path in template_directory.rglob("*"):
        if not template_path.is_file():
            continue
        target_path = project_directory / template_path.relative_to(template_directory)
        target_path.parent.mkdir(parents=True, exist_ok=True)
        if not target_path.exists():
            shutil.copyfile(template_path, target_path)
        elif target_path.name in IGNORE_FILE_NAMES:
            # Without the template's patterns, Git would track patient images.
            append_missing_patterns(target_path, template_path.read_bytes().splitlines())
