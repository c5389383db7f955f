import numpy as np
import pytest

from evenscan.export.agreement import compute_agreement
from support.factories import make_predictions

Y_TRUE = np.repeat([0, 1, 2], [900, 90, 10])
ONE_HOT_LOGITS = np.eye(3)


def compute_agreement_with_errors(error_indices):
    """Compare a perfect float model with a quantized one that errs at `error_indices`."""
    y_quantized = Y_TRUE.copy()
    y_quantized[error_indices] = (Y_TRUE[error_indices] + 1) % 3
    return compute_agreement(
        make_predictions(Y_TRUE, ONE_HOT_LOGITS[y_quantized]),
        make_predictions(Y_TRUE, ONE_HOT_LOGITS[Y_TRUE]),
    )


@pytest.mark.parametrize(
    ("error_indices", "is_acceptable"),
    [
        pytest.param(range(4), True, id="few errors"),
        pytest.param(range(1, 900, 3), False, id="low agreement"),
        pytest.param(range(990, 996), False, id="rare class loses recall"),
    ],
)
def test_gate_requires_high_agreement_and_no_recall_loss(error_indices, is_acceptable):
    agreement = compute_agreement_with_errors(error_indices)
    assert agreement.fraction == 1 - len(error_indices) / len(Y_TRUE)
    assert agreement.is_acceptable == is_acceptable


def test_note_names_the_classes_that_lose_recall():
    assert compute_agreement_with_errors(range(990, 996)).format_note("int8") == (
        "int8 agrees with float on 99.4% of validation images, and loses recall of c."
    )
