"""Assemble the report, and render it as a self-contained HTML page."""

import io
import platform
import re
from dataclasses import dataclass
from importlib.metadata import version

from PIL import Image

from evenscan.audit.records import AuditTrial
from evenscan.data.splits import TRAINING
from evenscan.evaluation.records import Comparison, VarianceSource
from evenscan.gan.records import COMMON_SCOPE, FAILURE_MODE_LABELS, FailureMode
from evenscan.imaging.types import ImageArray
from evenscan.reporting.charts import ReportCharts, build_charts
from evenscan.reporting.package_labels import OBJECTIVE_LABELS, PRECISION_LABELS
from evenscan.reporting.render import encode_base64, render_template
from evenscan.reporting.report_data import GeneratorFailure, RealImages, ReportData
from evenscan.reporting.summary import SummaryItem, build_summary, get_headline_metrics
from evenscan.reporting.tables import ReportTables, build_tables

REPORTED_PACKAGES = ("evenscan", "torch", "timm", "onnxruntime", "numpy", "dvc", "mlflow")
FLAGGED_IMAGE_SIZE = (224, 224)
# The end of each entry in a value of `TrainingSummary.excluded_arms`.
STORED_FAILURE_PATTERN = re.compile(rf" is ({'|'.join(filter(None, FailureMode))})(?=, |$)")


@dataclass(frozen=True)
class Report:
    """The summary, tables and charts of a run, and the data that they were built from."""

    data: ReportData
    summary: list[SummaryItem]
    tables: ReportTables
    charts: ReportCharts


def build_report(data: ReportData) -> Report:
    """Build the summary, the tables and the charts."""
    return Report(data, build_summary(data), build_tables(data), build_charts(data))


def render_html_report(report: Report, real_images: RealImages) -> str:
    """Render the page. It contains no dataset image other than `real_images`."""
    data = report.data
    failures = data.generators.failures if data.generators else []
    seed_limited_arms = _list_seed_limited_arms(data.crossval.comparison) if data.crossval else []
    return render_template(
        "report.html",
        data=data,
        summary=report.summary,
        tables=report.tables,
        charts=report.charts,
        real_images=real_images,
        has_patient_images=not real_images.is_empty and not data.dataset.is_phantom,
        headline=get_headline_metrics(data),
        border_trial=data.audit.trials[AuditTrial.BORDER_ONLY],
        majority_trial=data.audit.trials[AuditTrial.MAJORITY_CLASS],
        has_lung_masks=AuditTrial.LUNGS_OCCLUDED in data.audit.trials,
        has_training_label_issues=data.audit.label_issues_split == TRAINING,
        seed_limited_arms=seed_limited_arms,
        generator_failures=[_describe_generator_failure(failure) for failure in failures],
        excluded_arms={
            arm_name: _relabel_stored_failures(stored_text)
            for arm_name, stored_text in data.training.excluded_arms.items()
        },
        objective_label=OBJECTIVE_LABELS[data.package.decision_objective],
        precision_label=PRECISION_LABELS[data.package.precision],
        software_versions=_get_software_versions(),
        encode_png_url=_encode_png_url,
    )


def _list_seed_limited_arms(comparison: Comparison) -> list[str]:
    return [
        arm_name
        for arm_name, arm in comparison.compared_arms.items()
        if arm.limited_by == VarianceSource.SEEDS
    ]


def _describe_generator_failure(failure: GeneratorFailure) -> str:
    failure_label = FAILURE_MODE_LABELS[failure.failure_mode]
    if failure.scope == COMMON_SCOPE:
        return f"{failure.class_name} ({failure_label})"
    return f"{failure.class_name} in {failure.scope} ({failure_label})"


def _relabel_stored_failures(stored_text: str) -> str:
    """Replace stored failure modes with labels: "A is poor" becomes "A (low sample quality)"."""
    return STORED_FAILURE_PATTERN.sub(
        lambda match: f" ({FAILURE_MODE_LABELS[FailureMode(match[1])]})", stored_text
    )


def _get_software_versions() -> dict[str, str]:
    package_versions = {name: version(name) for name in REPORTED_PACKAGES}
    return {"Python": platform.python_version(), **package_versions}


def _encode_png_url(image: Image.Image | ImageArray) -> str:
    """Encode an image as a `data:` URL. An array is first resized to `FLAGGED_IMAGE_SIZE`."""
    if not isinstance(image, Image.Image):
        image = Image.fromarray(image).resize(FLAGGED_IMAGE_SIZE)
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return f"data:image/png;base64,{encode_base64(buffer.getvalue())}"
