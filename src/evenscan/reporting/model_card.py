"""Render the Markdown model card of a package.

The `package` stage depends on this module, so it imports nothing of the HTML report: a change to
the report must not invalidate that stage.
"""

from evenscan.audit.records import AuditFinding, AuditResult
from evenscan.data.store import StoreMetadata
from evenscan.experiments.records import TrainingSummary
from evenscan.export.records import PackageSummary
from evenscan.reporting.package_labels import OBJECTIVE_LABELS, PRECISION_LABELS
from evenscan.reporting.render import render_template

FINDING_LABELS = {
    AuditFinding.SHORTCUT: "shortcut detected",
    AuditFinding.NONE_FOUND: "no shortcut detected",
    AuditFinding.INCONCLUSIVE: "inconclusive",
}


def render_model_card(
    package: PackageSummary,
    training: TrainingSummary,
    store_metadata: StoreMetadata,
    audit: AuditResult | None,
) -> str:
    """Render the card. `audit` is None for the copy that is written before the audit has run."""
    return render_template(
        "model_card.md",
        package=package,
        training=training,
        store_metadata=store_metadata,
        audit=audit,
        finding_label=FINDING_LABELS[audit.finding] if audit else None,
        objective_label=OBJECTIVE_LABELS[package.decision_objective],
        precision_label=PRECISION_LABELS[package.precision],
    )
