"""The output of the `register` stage."""

from evenscan.evaluation.registration import Registration
from evenscan.pipeline import paths
from evenscan.utils.records import read_json


def load_registration() -> Registration:
    """Load reports/registration.json."""
    return read_json(paths.REGISTRATION, Registration)
