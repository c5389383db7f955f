"""The HTML report."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from evenscan.evaluation.records import ComparisonVerdict
from evenscan.gan.records import FailureMode
from evenscan.reporting.html_report import build_report, render_html_report
from evenscan.reporting.report_data import RealImages
from support.report_records import (
    COMMON_CLASS,
    FLAGGED_IMAGE_ID,
    RARE_CLASS,
    SITE_NAME,
    SYNTHETIC_ARM,
    make_crossval_data,
    make_generator_data,
    make_operating_point,
    make_package_summary,
    make_report_data,
    make_training_summary,
)

REAL_IMAGES = RealImages(
    flagged_images={FLAGGED_IMAGE_ID: np.zeros((8, 8), np.uint8)},
    nearest_pair_grids={RARE_CLASS: Image.new("L", (8, 8))},
)


@pytest.fixture(scope="module")
def minimal_report():
    return build_report(make_report_data())


@pytest.fixture(scope="module")
def full_report():
    crossval = make_crossval_data({SYNTHETIC_ARM: (ComparisonVerdict.INCONCLUSIVE, 0.01)})
    return build_report(make_report_data(crossval=crossval, generators=make_generator_data()))


def test_report_without_crossval_or_generators_omits_their_content(minimal_report):
    html = render_html_report(minimal_report, RealImages())
    assert "there is no comparison" in html
    assert 'id="generators"' not in html
    assert "data:image/png" not in html


def test_report_contains_every_table_and_escapes_user_text(full_report):
    html = render_html_report(full_report, RealImages())
    for table in full_report.tables.list_tables():
        assert f'id="table-{table.name}"' in html
    assert COMMON_CLASS not in html
    assert SITE_NAME not in html
    assert "=&lt;b&gt;$a|b$*" in html
    assert "@&lt;i&gt;site" in html


def test_report_describes_a_failed_generator(full_report):
    html = render_html_report(full_report, RealImages())
    assert "COVID in fold-1 (memorization)" in html
    assert "The pool has no images of this class" in html


def test_real_images_and_their_warning_appear_only_if_passed(full_report):
    html_with_images = render_html_report(full_report, REAL_IMAGES)
    html_without_images = render_html_report(full_report, RealImages())
    for text in ("treat it as patient data", "Nearest pairs", 'alt="Class activation map"'):
        assert text in html_with_images
        assert text not in html_without_images


def test_phantoms_are_not_called_patient_images(minimal_report):
    report = replace(minimal_report, data=make_report_data(is_phantom=True))
    assert "contains no patient images" in render_html_report(report, REAL_IMAGES)


@pytest.mark.parametrize(
    ("measure", "expected_text"),
    [
        ("sensitivity", "sensitivity is <b>92.9%</b> (95% CI 80.0 to 98.0)"),
        ("specificity", "specificity is <b>92.9%</b> (95% CI 90.7 to 94.5)"),
    ],
)
def test_operating_point_has_the_interval_of_its_measure(minimal_report, measure, expected_text):
    package = make_package_summary(make_operating_point(measure=measure))
    report = replace(minimal_report, data=make_report_data(package=package))
    assert expected_text in render_html_report(report, RealImages())


def render_with_data(report, **changes):
    return render_html_report(replace(report, data=replace(report.data, **changes)), RealImages())


def test_unsupported_target_is_replaced_by_the_supported_value(minimal_report):
    package = make_package_summary(make_operating_point(target=0.95, group_count=7))
    html = render_with_data(minimal_report, package=package)
    assert "95.0% sensitivity" not in html
    assert "sensitivity of only 87.5%" in html


def test_generator_with_too_few_validation_images_has_an_alert(full_report):
    generators = make_generator_data(FailureMode.NONE, unseen_image_count=3)
    assert "COVID was not evaluated" in render_with_data(full_report, generators=generators)
    assert "was not evaluated" not in render_with_data(full_report)


def test_excluded_arm_has_the_display_labels_of_its_failure_modes(full_report):
    excluded_arms = {SYNTHETIC_ARM: "Clear is poor, Lobar is collapsed"}
    training = make_training_summary().model_copy(update={"excluded_arms": excluded_arms})
    html = render_with_data(full_report, training=training)
    assert "Clear (low sample quality), Lobar (mode collapse)." in html
