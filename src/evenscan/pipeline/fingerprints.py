"""Code fingerprints, through which DVC depends on a stage's code wherever it is installed."""

import hashlib
import re
from functools import cache
from pathlib import Path

from evenscan.pipeline.source_analysis import ModuleAnalysis, analyze_module

PACKAGE_ROOT = Path(__file__).parents[1]
TEMPLATE_DIRECTORY = "reporting/templates"
TEMPLATE_REFERENCE_PATTERN = re.compile(r'{%-? (?:include|from|import|extends) "([^"]+)"')

# The stages of dvc.yaml after `check`, in order.
STAGES = (
    "ingest",
    "split",
    "gan",
    "pool",
    "search",
    "crossval",
    "compare",
    "train",
    "package",
    "audit",
    "register",
    "report",
)

# DVC tracks parameter values itself, and logging does not affect stage outputs.
FINGERPRINT_EXCLUDED_MODULES = frozenset(
    {
        "config/schema.py",
        "pipeline/mlflow_runs.py",
        "tracking/client.py",
        "tracking/runs.py",
        "utils/progress.py",
    }
)


def compute_code_fingerprint(stage_name: str) -> str:
    """Return one line per file of `list_code_files`, so that a diff shows why a stage reruns."""
    return "".join(f"{_hash_file(path)} {path}\n" for path in list_code_files(stage_name))


def list_code_files(stage_name: str) -> list[str]:
    """List the stage's module and the modules and templates that it transitively uses.

    Returns:
        Sorted POSIX paths relative to `PACKAGE_ROOT`.
    """
    visited_paths: set[str] = set()
    pending_paths = {f"stages/{stage_name}.py"}
    while pending_paths:
        path = pending_paths.pop()
        visited_paths.add(path)
        pending_paths |= _find_dependencies(path) - visited_paths - FINGERPRINT_EXCLUDED_MODULES
    return sorted(visited_paths)


@cache
def _find_dependencies(path: str) -> frozenset[str]:
    """Find the modules that a file imports, and the files that it names in a string.

    A string names a template by its path in `TEMPLATE_DIRECTORY`, or a bundled module by its path
    in `PACKAGE_ROOT`.
    """
    candidate_paths: set[str] = set()
    if path.endswith(".py"):
        analysis = _analyze_file(path)
        file_names = analysis.string_literals
        for name in analysis.imported_names:
            if name.startswith("evenscan."):
                candidate_paths.add(name.removeprefix("evenscan.").replace(".", "/") + ".py")
    else:
        file_names = frozenset(TEMPLATE_REFERENCE_PATTERN.findall(_read_template(path)))
    candidate_paths.update(file_names)
    candidate_paths.update(f"{TEMPLATE_DIRECTORY}/{name}" for name in file_names)
    # Not `Path.exists`: on a case-insensitive disk, an imported class `Store` would match store.py.
    return _list_package_files() & candidate_paths


def _hash_file(path: str) -> str:
    if path.endswith(".py"):
        return _analyze_file(path).code_hash
    return hashlib.sha256(_read_template(path).encode()).hexdigest()[:16]


@cache
def _analyze_file(path: str) -> ModuleAnalysis:
    package_name = ".".join(["evenscan", *Path(path).parent.parts])
    return analyze_module((PACKAGE_ROOT / path).read_bytes(), package_name)


def _read_template(path: str) -> str:
    return (PACKAGE_ROOT / path).read_text(encoding="utf-8")


@cache
def _list_package_files() -> frozenset[str]:
    files = [*PACKAGE_ROOT.rglob("*.py"), *(PACKAGE_ROOT / TEMPLATE_DIRECTORY).rglob("*.*")]
    return frozenset(path.relative_to(PACKAGE_ROOT).as_posix() for path in files)
