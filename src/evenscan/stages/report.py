"""The `report` stage: write the metrics, the DVC plots, the tables, the summary and the report."""

from evenscan.config.io import format_public_params
from evenscan.config.schema import Params
from evenscan.pipeline import paths
from evenscan.pipeline.artifacts.data import load_experiment_data
from evenscan.pipeline.artifacts.report import (
    save_dvc_plots,
    save_html_report,
    save_report_metrics,
    save_summary,
    save_tables,
)
from evenscan.pipeline.context import StageContext
from evenscan.pipeline.mlflow_runs import start_stage_run
from evenscan.pipeline.report_inputs import load_real_images, load_report_data
from evenscan.reporting.dvc_outputs import build_dvc_plots, build_report_metrics
from evenscan.reporting.html_report import build_report, render_html_report
from evenscan.reporting.report_data import RealImages
from evenscan.reporting.summary import format_summary
from evenscan.tracking.client import is_local_store


def run(params: Params, stage_context: StageContext) -> None:
    """Write the reports, and log the metrics, the tables and the HTML report to MLflow."""
    experiment_data = load_experiment_data()
    data = load_report_data(experiment_data, format_public_params(params))
    if params.report.real_images == "never":
        real_images = RealImages()
    else:
        real_images = load_real_images(data, experiment_data.store)

    metrics = build_report_metrics(data)
    report = build_report(data)
    html = render_html_report(report, real_images)

    save_report_metrics(stage_context, metrics)
    save_dvc_plots(stage_context, build_dvc_plots(data))
    table_directory = save_tables(stage_context, report.tables.list_tables())
    save_summary(stage_context, format_summary(report.summary))
    save_html_report(stage_context, html)

    with start_stage_run(stage_context, params.data.name, experiment_data.store) as run_logger:
        run_logger.set_tag("model", data.package.model_name)
        run_logger.log_metrics(metrics.model_dump(include={"fold_metrics", "holdout"}))
        if params.report.real_images == "local" and not is_local_store():
            # Real images must not be uploaded to a tracking server.
            html = render_html_report(report, RealImages())
        run_logger.log_text(paths.REPORT.name, html)
        run_logger.log_directory(table_directory, paths.TABLES.name)
