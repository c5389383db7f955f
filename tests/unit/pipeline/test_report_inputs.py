"""Loading the real images of the report."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from evenscan.gan.records import NearestPair
from evenscan.pipeline import report_inputs
from support.report_records import (
    FLAGGED_IMAGE_ID,
    RARE_CLASS,
    make_audit_result,
    make_generator_data,
    make_report_data,
)

IMAGES = np.zeros((1, 8, 8), np.uint8)


@pytest.mark.parametrize(
    ("burned_in_image_ids", "expected_count"), [([FLAGGED_IMAGE_ID], 0), (["other"], 1)]
)
def test_image_with_a_burned_in_annotation_is_not_loaded(
    monkeypatch, burned_in_image_ids, expected_count
):
    pool = SimpleNamespace(dataset=SimpleNamespace(images=IMAGES))
    monkeypatch.setattr(report_inputs, "load_pool", lambda scope: pool)
    store = SimpleNamespace(images=IMAGES, table=pd.DataFrame({"id": [FLAGGED_IMAGE_ID]}))
    generators = make_generator_data()
    generator = generators.class_generators[RARE_CLASS]
    pair = NearestPair(synthetic_index=0, real_image_id=FLAGGED_IMAGE_ID, distance=0.5)
    quality = generator.quality.model_copy(update={"nearest_pairs": [pair]})
    generators.class_generators[RARE_CLASS] = replace(generator, quality=quality)
    audit = make_audit_result().model_copy(update={"burned_in_image_ids": burned_in_image_ids})

    data = make_report_data(audit=audit, generators=generators)
    real_images = report_inputs.load_real_images(data, store)

    assert len(real_images.flagged_images) == expected_count
    assert len(real_images.nearest_pair_grids) == expected_count
