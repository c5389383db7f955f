"""A classifier two-sample test between the features of real and synthetic images."""

import torch
from torch import Tensor

CHANCE_AUROC = 0.5
MIN_RIDGE_PENALTY = 1e-12  # keeps the system solvable if all features are equal


def compute_separability(real_features: Tensor, synthetic_features: Tensor) -> float:
    """Return the AUROC of a linear probe that distinguishes synthetic from real images.

    The probe is fitted on the even rows of each input and scored on the odd rows.

    Args:
        real_features: Tensor of shape (real_count, feature_count).
        synthetic_features: Tensor of shape (synthetic_count, feature_count).

    Returns:
        The AUROC. It is 0.5 if an input has fewer than two rows or a score is not finite.
    """
    from sklearn.metrics import roc_auc_score  # slow to import

    if min(len(real_features), len(synthetic_features)) < 2:
        return CHANCE_AUROC
    train_features, train_targets = _stack_with_targets(
        real_features[0::2], synthetic_features[0::2]
    )
    test_features, test_targets = _stack_with_targets(real_features[1::2], synthetic_features[1::2])
    scores = test_features @ _fit_ridge_regression(train_features, train_targets)
    if not scores.isfinite().all():
        return CHANCE_AUROC
    return float(roc_auc_score(test_targets.numpy(), scores.numpy()))


def _stack_with_targets(real_features: Tensor, synthetic_features: Tensor) -> tuple[Tensor, Tensor]:
    """Return the concatenated features, and targets of 0 (real) or 1 (synthetic), as float64."""
    features = torch.cat([real_features, synthetic_features])
    targets = torch.cat([torch.zeros(len(real_features)), torch.ones(len(synthetic_features))])
    return features.double(), targets.double()


def _fit_ridge_regression(features: Tensor, targets: Tensor) -> Tensor:
    """Return the coefficients, with the mean squared norm of the centered rows as the penalty.

    This solves the dual problem, since there are usually fewer images than features.
    """
    centered_features = features - features.mean(0)
    gram_matrix = centered_features @ centered_features.T
    penalty = (gram_matrix.diagonal().mean() + MIN_RIDGE_PENALTY) * torch.eye(len(gram_matrix))
    dual_coefficients: Tensor = torch.linalg.solve(gram_matrix + penalty, targets - targets.mean())
    return centered_features.T @ dual_coefficients
