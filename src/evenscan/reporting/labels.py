"""The display text of the verdicts, which the summary, the tables and the charts share."""

from evenscan.evaluation.records import ComparisonVerdict

VERDICT_LABELS = {
    ComparisonVerdict.BETTER: "better",
    ComparisonVerdict.WORSE: "worse",
    ComparisonVerdict.NO_DIFFERENCE: "no difference",
    ComparisonVerdict.INCONCLUSIVE: "inconclusive",
}
