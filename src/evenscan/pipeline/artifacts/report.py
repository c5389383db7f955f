"""The outputs of the `report` stage."""

from collections.abc import Iterable
from pathlib import Path

from evenscan.pipeline import paths
from evenscan.pipeline.context import StageContext
from evenscan.reporting.records import DvcPlots, ReportMetrics
from evenscan.reporting.table_types import Table
from evenscan.utils.records import write_json


def save_report_metrics(stage_context: StageContext, metrics: ReportMetrics) -> None:
    """Write reports/metrics.json."""
    write_json(stage_context.get_output_path(paths.METRICS), metrics)


def save_dvc_plots(stage_context: StageContext, plots: DvcPlots) -> None:
    """Write one JSON file per plot to reports/plots."""
    output_directory = stage_context.get_output_path(paths.PLOTS)
    for file_stem, rows in plots.model_dump().items():
        write_json(output_directory / f"{file_stem}.json", rows)


def save_tables(stage_context: StageContext, tables: Iterable[Table]) -> Path:
    """Write one CSV file per table to reports/tables, and return the pending directory."""
    output_directory = stage_context.get_output_path(paths.TABLES)
    output_directory.mkdir()
    for table in tables:
        (output_directory / f"{table.name}.csv").write_bytes(table.encode_csv())
    return output_directory


def save_summary(stage_context: StageContext, text: str) -> None:
    """Write reports/verdict.txt."""
    stage_context.get_output_path(paths.SUMMARY).write_text(text, encoding="utf-8")


def save_html_report(stage_context: StageContext, html: str) -> None:
    """Write reports/report.html."""
    stage_context.get_output_path(paths.REPORT).write_text(html, encoding="utf-8")
