"""The paths of a project's files. dvc.yaml lists the same stage outputs."""

import os
from pathlib import Path

PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")
PIPELINE_LOCK = Path("dvc.lock")

# Stage outputs, relative to the working directory.
FINGERPRINTS = Path("data/fingerprints")
STORE = Path("data/store")
AUDIT_METADATA = Path("data/context")
SPLIT = Path("data/split.parquet")
GENERATORS = Path("models/generators")
POOLS = Path("data/pools")
SEARCH = Path("data/search.json")
CROSSVAL = Path("data/crossval.json")
OUT_OF_FOLD = Path("data/out-of-fold.parquet")
COMPARISON = Path("data/comparison.json")
CLASSIFIER = Path("models/classifier")
CANDIDATE = Path("models/candidate")
CANDIDATE_RECORD = Path("models/candidate-record")
AUDIT = Path("reports/audit.json")
REGISTRATION = Path("reports/registration.json")
METRICS = Path("reports/metrics.json")
PLOTS = Path("reports/plots")
TABLES = Path("reports/tables")
SUMMARY = Path("reports/verdict.txt")
REPORT = Path("reports/report.html")

# Files inside those directories.
LINEAGE_FILE_NAME = "lineage.parquet"  # in each directory that holds a fitted model or a pool
GENERATORS_MANIFEST_FILE_NAME = "generators.json"
POOL_QUALITY_FILE_NAME = "quality.json"
TRAINING_SUMMARY_FILE_NAME = "fit.json"
CLASSIFIER_WEIGHTS_FILE_NAME = "weights.safetensors"
PACKAGE_SUMMARY_FILE_NAME = "scores.json"

# Files that DVC does not track, relative to `get_project_root()`.
LOOKUP = Path("data/lookup.csv")
PATIENT_KEY = Path(".evenscan/patient.key")
PASSED_CHECKS = Path(".evenscan/checked")
REGISTRY_LOCK = Path(".evenscan/registry.lock")
MLFLOW_DATABASE = Path("mlflow.db")
CHAMPION = Path("models/champion")
CHAMPION_LINEAGES = Path(".evenscan/champions")  # HASH.parquet for each package that was in it
CHAMPION_BACKUPS = Path("models/previous")
WORK_ROOT = Path(".evenscan/work")

# Files inside each work directory under `WORK_ROOT`.
ATTEMPT_FILE_NAME = "attempt"  # the id that tags the stage's MLflow runs
OPEN_RUN_FILE_NAME = "open-run"  # the experiment's name, while the stage's run is open
DONE_FILE_NAME = "done"  # the modification time of dvc.lock when the stage succeeded
CHECKPOINT_FILE_NAME = "checkpoint"

# Not tracked either, but relative to the working directory: each `dvc exp` copy has its own.
REGISTRATION_STAMP = Path(".evenscan/registered")


def get_project_root() -> Path:
    """Return the project's directory, also when `dvc exp run --temp` runs in a copy of it."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()
