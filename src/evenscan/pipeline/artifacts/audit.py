"""The output of the `audit` stage."""

from evenscan.audit.records import AuditResult
from evenscan.pipeline import paths
from evenscan.pipeline.context import StageContext
from evenscan.utils.records import read_json, write_json


def load_audit_result() -> AuditResult:
    """Load reports/audit.json."""
    return read_json(paths.AUDIT, AuditResult)


def save_audit_result(stage_context: StageContext, audit_result: AuditResult) -> None:
    """Write reports/audit.json."""
    write_json(stage_context.get_output_path(paths.AUDIT), audit_result)
