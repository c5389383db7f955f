"""The outputs of the `ingest` and `split` stages, and the project's patient key."""

import pandas as pd

from evenscan.data.experiment_data import ExperimentData
from evenscan.data.lineage import PatientKey
from evenscan.data.splits import DataSplits
from evenscan.data.store import ImageStore
from evenscan.pipeline import paths


def load_patient_key() -> PatientKey:
    """Load the project's patient key, which is created on first use."""
    return PatientKey.load_or_create(paths.get_project_root() / paths.PATIENT_KEY)


def load_experiment_data() -> ExperimentData:
    """Open the project's image store and load its splits."""
    splits = DataSplits(pd.read_parquet(paths.SPLIT))
    return ExperimentData(ImageStore(paths.STORE), splits, load_patient_key())
