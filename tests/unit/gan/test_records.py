"""The released JSON keys of generators.json and quality.json."""

import json

from evenscan.gan.config import GanConfig, PoolConfig
from evenscan.gan.records import FailureMode, GeneratorsManifest, QualityReport
from evenscan.utils.records import format_json


def test_generators_manifest_round_trips_released_keys():
    entry = {
        "weights": "common/class-0.safetensors",
        "samples": "common/class-0.png",
        "real_images": 24,
        "curve": [{"size": 7, "images_seen": 2, "critic_loss": 1.5, "generator_loss": 0.5}],
    }
    document = {
        "settings": GanConfig().model_dump(),
        "start": None,
        "scopes": {"common": {"a": entry}},
    }
    manifest = GeneratorsManifest.model_validate(document)
    assert format_json(manifest) == json.dumps(document, indent=1)


def test_quality_report_round_trips_released_keys():
    quality = {
        "scores": {
            "kid": 0.5,
            "kid_of_blurred": 0.4,
            "precision": 0.1,
            "recall": 0.2,
            "variety": 1.1,
            "nearest": 0.9,
            "nearest_of_unseen": 0.3,
            "near_copies": 0.0,
            "unseen_images": 7,
        },
        "fault": "poor",
        "distances": {"synthetic": [0.9], "unseen real": [0.3]},
        "closest": [{"synthetic": 4, "real": "034b42ac45a126ce", "distance": 0.9}],
    }
    document = {
        "settings": {"gan": GanConfig().model_dump(), "pool": PoolConfig().model_dump()},
        "scopes": {"common": {"a": quality}},
    }
    report = QualityReport.model_validate(document)
    assert report.scopes["common"]["a"].failure_mode is FailureMode.LOW_QUALITY
    assert format_json(report) == json.dumps(document, indent=1)
