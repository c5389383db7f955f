"""Tests of the choice of a synthetic pool, and of a model's lineage."""

from dataclasses import replace

import numpy as np

from evenscan.experiments.training_inputs import build_lineage, select_pool_scope
from evenscan.gan.records import COMMON_SCOPE, get_fold_scope
from support.experiments import make_arm


def test_fold_uses_its_own_pool_if_it_has_one(training_inputs):
    pool = training_inputs.pools[COMMON_SCOPE]
    inputs = replace(training_inputs, pools={COMMON_SCOPE: pool, get_fold_scope(1): pool})
    arm = make_arm(siir=0.2)
    assert select_pool_scope(inputs, arm, fold=1) == get_fold_scope(1)
    assert select_pool_scope(inputs, arm, fold=2) == COMMON_SCOPE
    assert select_pool_scope(inputs, arm) == COMMON_SCOPE


def test_arm_without_injection_has_no_pool(training_inputs):
    assert select_pool_scope(training_inputs, make_arm(), fold=1) is None


def test_lineage_includes_the_images_behind_the_pool(training_inputs):
    data = training_inputs.data
    real_indices = data.splits.get_fold_test_indices(1)

    def find_lineage_indices(pool_scope):
        lineage = build_lineage(training_inputs, real_indices, pool_scope)
        return set(lineage.find_indices(data.store.table))

    assert find_lineage_indices(None) == set(real_indices)
    expected_indices = np.union1d(real_indices, data.splits.reserved_indices)
    assert find_lineage_indices(COMMON_SCOPE) == set(expected_indices)
