"""The headline metrics, and the summary that is reports/verdict.txt and opens the report."""

from dataclasses import dataclass

from evenscan.audit.records import AuditFinding, AuditResult, AuditTrial
from evenscan.evaluation.records import Comparison, ComparisonVerdict
from evenscan.reporting.labels import VERDICT_LABELS
from evenscan.reporting.render import format_count
from evenscan.reporting.report_data import CrossvalData, ReportData
from evenscan.reporting.table_types import Proportion

AUDIT_HEADINGS = {
    AuditFinding.SHORTCUT: "The audit detected a shortcut, so interpret these scores with caution.",
    AuditFinding.NONE_FOUND: "The audit detected no shortcut.",
    AuditFinding.INCONCLUSIVE: "The shortcut audit is inconclusive.",
}


@dataclass(frozen=True)
class SummaryItem:
    """One paragraph of the summary: a sentence that the report shows in bold, and the details."""

    heading: str
    details: str
    is_warning: bool = False


@dataclass(frozen=True)
class HeadlineMetrics:
    """The three metrics at the top of the report, each with its 95% confidence interval."""

    macro_f1: Proportion
    balanced_accuracy: Proportion
    rare_recall: Proportion


PHANTOM_WARNING = SummaryItem(
    "The images are synthetic phantoms.",
    "The scores show that the pipeline runs. They are not evidence of accuracy on real images.",
    is_warning=True,
)


def build_summary(data: ReportData) -> list[SummaryItem]:
    """Summarize the scores, the audit, the comparison of arms and the registration."""
    items = []
    if data.dataset.is_phantom:
        items.append(PHANTOM_WARNING)
    lineage_warning = data.training.initial_lineage_coverage.warning
    if lineage_warning:
        heading = "Leakage through the initial weights cannot be ruled out."
        items.append(SummaryItem(heading, lineage_warning, is_warning=True))
    items.append(_summarize_scores(data))
    operating_point = data.package.operating_point
    if operating_point and operating_point.unsupported_target_warning:
        heading = "There are too few cases for the requested operating point."
        details = operating_point.unsupported_target_warning
        items.append(SummaryItem(heading, details, is_warning=True))
    items.append(_summarize_audit(data.audit))
    if data.crossval and data.crossval.comparison.compared_arms:
        items.append(_summarize_comparison(data.crossval))
    items.append(_summarize_registration(data))
    return items


def format_summary(items: list[SummaryItem]) -> str:
    """Format the summary as plain text, with one line per item."""
    return "".join(f"{item.heading} {item.details}\n" for item in items)


def get_headline_metrics(data: ReportData) -> HeadlineMetrics:
    """Return the pooled metrics of `data.headline_crossval` if any, else the holdout metrics."""
    if data.headline_crossval is None:
        return _get_holdout_metrics(data)
    pooled_metrics = data.headline_crossval.pooled_metrics
    return HeadlineMetrics(
        macro_f1=Proportion.from_estimate(pooled_metrics.macro_f1),
        balanced_accuracy=Proportion.from_estimate(pooled_metrics.balanced_accuracy),
        rare_recall=Proportion.from_estimate(pooled_metrics.rare_recall),
    )


def _get_holdout_metrics(data: ReportData) -> HeadlineMetrics:
    metrics = data.holdout_metrics
    rare_class = data.dataset.rare_class
    return HeadlineMetrics(
        macro_f1=Proportion.from_interval(metrics.macro_f1, metrics.intervals.macro_f1),
        balanced_accuracy=Proportion.from_interval(
            metrics.balanced_accuracy, metrics.intervals.balanced_accuracy
        ),
        rare_recall=Proportion.from_interval(
            metrics.per_class[rare_class].recall,
            data.package.holdout.class_intervals[rare_class].recall,
        ),
    )


def _summarize_scores(data: ReportData) -> SummaryItem:
    headline = get_headline_metrics(data)
    test_images = format_count(data.holdout_metrics.image_count, "test image")
    rare_cases = format_count(data.dataset.holdout_rare_group_count, "independent case")
    few_cases_clause = f"The test set has only {rare_cases} of this class"

    sentences = [
        f"Recall of {data.dataset.rare_class}, the rarest class, is "
        f"{headline.rare_recall.format_with_interval()}."
    ]
    if data.headline_crossval:
        image_count = data.headline_crossval.comparison.image_count
        evaluated_images = format_count(image_count, "out-of-fold image")
        sentences.append(f"{few_cases_clause}, so these are cross-validation results.")
        if data.has_different_crossval_budget:
            sentences.append("Cross-validation and the final model had different training budgets.")
        holdout_macro_f1 = _get_holdout_metrics(data).macro_f1.format_with_interval()
        sentences.append(f"The final model's macro-F1 is {holdout_macro_f1} on {test_images}.")
    else:
        evaluated_images = test_images
        if data.has_few_rare_groups:
            sentences.append(f"{few_cases_clause}, so this interval is approximate.")
        sentences.append("The test set was not used for training or model selection.")
    if data.dataset.is_multi_label:
        sentences.append(f"Macro AUROC is {data.holdout_metrics.macro_auroc:.3f} on the test set.")

    heading = f"Macro-F1 is {headline.macro_f1.format_with_interval()} on {evaluated_images}."
    return SummaryItem(heading, " ".join(sentences))


def _summarize_audit(audit: AuditResult) -> SummaryItem:
    details = audit.summary
    if audit.trials[AuditTrial.THUMBNAIL_ONLY].macro_f1 >= audit.trials[AuditTrial.MODEL].macro_f1:
        details += (
            " A baseline trained on 16 \N{MULTIPLICATION SIGN} 16 thumbnails scores at least as "
            "well as this model."
        )
    is_warning = audit.finding != AuditFinding.NONE_FOUND
    return SummaryItem(AUDIT_HEADINGS[audit.finding], details, is_warning)


def _summarize_comparison(crossval: CrossvalData) -> SummaryItem:
    comparison = crossval.comparison
    sentences = [
        f"Differences from the reference arm “{comparison.baseline}” are in percentage points of "
        "macro-F1.",
        *_list_differences_by_verdict(comparison),
    ]
    results = crossval.results.values()
    learning_rates = {result.arm_config.classifier.learning_rate for result in results}
    if len(learning_rates) > 1:
        sentences.append(
            "The arms have different learning rates, so a difference may also be due to tuning."
        )
    sentences.append(f"The arm “{crossval.selected_arm}” was selected on the validation set.")
    return SummaryItem(_get_comparison_heading(crossval), " ".join(sentences))


def _list_differences_by_verdict(comparison: Comparison) -> list[str]:
    """Return a sentence for each verdict that occurs, such as "Better: weighted (+2.1)."."""
    sentences = []
    for verdict, verdict_label in VERDICT_LABELS.items():
        descriptions = []
        for arm_name, arm in comparison.compared_arms.items():
            if arm.verdict == verdict:
                difference = Proportion(arm.differences.macro_f1.value, is_difference=True)
                descriptions.append(f"{arm_name} ({difference.format_value()})")
        if descriptions:
            sentences.append(f"{verdict_label.capitalize()}: {', '.join(descriptions)}.")
    return sentences


def _get_comparison_heading(crossval: CrossvalData) -> str:
    """State whether synthetic images helped if the arms test that, else whether any arm did."""
    compared_arms = crossval.comparison.compared_arms
    synthetic_arm_names = {
        arm_name
        for arm_name, result in crossval.results.items()
        if result.arm_config.balance.is_injection_enabled
    }
    if not synthetic_arm_names or crossval.comparison.baseline in synthetic_arm_names:
        if any(arm.verdict == ComparisonVerdict.BETTER for arm in compared_arms.values()):
            return "At least one arm is significantly better than the baseline."
        return "No arm is significantly better than the baseline."

    synthetic_verdicts = {compared_arms[arm_name].verdict for arm_name in synthetic_arm_names}
    if ComparisonVerdict.BETTER in synthetic_verdicts:
        clause = "An arm with synthetic images is significantly better than the baseline"
        best_arm_name = max(
            compared_arms, key=lambda name: compared_arms[name].scores.macro_f1.value
        )
        if best_arm_name in synthetic_arm_names:
            return f"{clause}."
        return f"{clause}, but “{best_arm_name}” scores higher without them."
    if ComparisonVerdict.INCONCLUSIVE in synthetic_verdicts:
        return "There is too little data to determine whether synthetic images help."
    return "Synthetic images did not improve macro-F1."


def _summarize_registration(data: ReportData) -> SummaryItem:
    registration = data.registration
    details = registration.reason
    if data.has_other_champion:
        details += f" The champion is version {registration.champion}."
    return SummaryItem(f"Version {registration.version}: {registration.decision}.", details)
