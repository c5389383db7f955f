"""The `check` stage: validate the configuration, and write the fingerprints of code and source.

DVC runs it every time, since DVC itself cannot watch an installed package or a manifest's files.
"""

from evenscan.config.schema import Params
from evenscan.data.sources.resolve import compute_source_digest
from evenscan.experiments.arms import list_weights_sources, resolve_arms
from evenscan.pipeline import paths
from evenscan.pipeline.fingerprints import STAGES, compute_code_fingerprint
from evenscan.pipeline.preflight import run_preflight_checks
from evenscan.pipeline.registration_stamp import delete_stale_registration
from evenscan.pipeline.weights_files import compute_weights_fingerprint
from evenscan.utils.atomic_io import write_atomically

CLASSIFIER_TRAINING_STAGES = ("search", "crossval", "train")


def run(params: Params) -> None:
    """Write data/fingerprints: one file for the source, and one for each later stage."""
    source_digest = compute_source_digest(params.ingest, paths.get_project_root())
    arms = resolve_arms(params.arms, params.classifier, params.balance)
    weights_fingerprint = compute_weights_fingerprint(list_weights_sources(arms, params.search))
    run_preflight_checks(params, arms, source_digest, weights_fingerprint)

    with write_atomically(paths.FINGERPRINTS) as output_directory:
        output_directory.mkdir()
        (output_directory / "source").write_bytes(source_digest.encode())
        for stage_name in STAGES:
            fingerprint = compute_code_fingerprint(stage_name)
            if stage_name in CLASSIFIER_TRAINING_STAGES:
                fingerprint += weights_fingerprint
            (output_directory / stage_name).write_bytes(fingerprint.encode())
    delete_stale_registration()
