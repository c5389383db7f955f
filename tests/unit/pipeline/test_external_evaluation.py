import pytest

from evenscan.config.io import save_params
from evenscan.config.recipes import compose_params
from evenscan.pipeline import paths
from evenscan.pipeline.external_evaluation import EvaluationRequest, build_ingest_config
from support.onnx_models import make_model_metadata


@pytest.mark.parametrize("patients_within_site", [True, False])
def test_patient_ids_are_hashed_as_in_training(tmp_path, monkeypatch, patients_within_site):
    monkeypatch.chdir(tmp_path)
    assignments = [
        f"ingest.patients_within_site={patients_within_site}",
        "ingest.manifest.patient=mrn",
    ]
    save_params(paths.PARAMS, compose_params({}, None, "training.csv", assignments))
    request = EvaluationRequest(
        source="external.csv",
        model=None,
        label_mappings=[],
        assignments=[],
        has_other_patients=False,
        excludes_project_images=False,
    )
    config = build_ingest_config(request, make_model_metadata(image_size=64))
    assert config.patients_within_site is patients_within_site
    assert config.manifest.patient is None
