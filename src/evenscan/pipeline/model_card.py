"""Render the model card of the project's candidate model."""

from evenscan.audit.records import AuditResult
from evenscan.data.store import StoreMetadata
from evenscan.export.records import PackageSummary
from evenscan.pipeline import paths
from evenscan.pipeline.artifacts.classifier import load_training_summary
from evenscan.reporting.model_card import render_model_card


def render_candidate_card(package_summary: PackageSummary, audit_result: AuditResult | None) -> str:
    """Render the card as Markdown. `audit_result` is None before the `audit` stage has run."""
    store_metadata = StoreMetadata.load(paths.STORE)
    return render_model_card(package_summary, load_training_summary(), store_metadata, audit_result)
