"""The int8 gate: whether a quantized model may be packaged in place of the float model."""

from dataclasses import dataclass

from scipy.special import bdtr

from evenscan.evaluation.evaluator import Predictions

MIN_AGREEMENT = 0.99
SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class Agreement:
    """How a quantized model's predictions compare with the float model's.

    Attributes:
        fraction: The fraction of images for which both predict the same labels.
        degraded_classes: The classes whose recall is significantly lower in a one-sided sign test.
    """

    fraction: float
    degraded_classes: list[str]

    @property
    def is_acceptable(self) -> bool:
        """Whether the quantized model passes the gate."""
        return self.fraction >= MIN_AGREEMENT and not self.degraded_classes

    def format_note(self, precision: str) -> str:
        """Describe the result in one sentence, for the model with the given `precision`."""
        note = f"{precision} agrees with float on {self.fraction:.1%} of validation images"
        if self.degraded_classes:
            note += f", and loses recall of {', '.join(self.degraded_classes)}"
        return f"{note}."


def compute_agreement(
    quantized_predictions: Predictions, float_predictions: Predictions
) -> Agreement:
    """Compare the predictions of the two models for the same images."""
    y_true = float_predictions.y_true
    y_float = float_predictions.y_pred
    y_quantized = quantized_predictions.y_pred
    lost_counts = (y_true & y_float & ~y_quantized).sum(axis=0).tolist()
    gained_counts = (y_true & ~y_float & y_quantized).sum(axis=0).tolist()
    class_names = float_predictions.store.class_names
    degraded_classes = [
        class_name
        for class_name, lost_count, gained_count in zip(
            class_names, lost_counts, gained_counts, strict=True
        )
        if _is_significant_loss(lost_count, gained_count)
    ]
    fraction = float((y_quantized == y_float).all(axis=1).mean())
    return Agreement(fraction, degraded_classes)


def _is_significant_loss(lost_count: int, gained_count: int) -> bool:
    """Apply a one-sided sign test to the true positives that quantization loses and gains."""
    if lost_count == 0:
        return False
    p_value = bdtr(gained_count, gained_count + lost_count, 0.5)  # the binomial CDF
    return bool(p_value < SIGNIFICANCE_LEVEL)
