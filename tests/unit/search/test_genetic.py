"""Tests of the genetic algorithm's encoding and operators."""

import numpy as np
import pytest

from evenscan.search.genetic import apply_crossover, apply_mutation, decode_chromosome

GENE_ENDS = np.array([6, 12])


def compute_gray_codes(chromosome):
    gene_values = [int("".join(map(str, gene)), base=2) for gene in chromosome.reshape(2, 6)]
    return [value ^ (value >> 1) for value in gene_values]


def test_each_gene_selects_a_coordinate_of_its_grid():
    grids = [[0.1, 0.5, 0.9], [0.25, 0.75]]
    gene_ends = np.array([2, 3])
    assert decode_chromosome(np.array([0, 0, 1]), gene_ends, grids) == [0.1, 0.75]
    assert decode_chromosome(np.array([1, 0, 0]), gene_ends, grids) == [0.5, 0.25]
    assert decode_chromosome(np.array([1, 1, 0]), gene_ends, grids) == [0.9, 0.25]


@pytest.mark.parametrize("seed", range(10))
def test_crossover_exchanges_one_contiguous_segment(seed):
    rng = np.random.default_rng(seed)
    first_child, second_child = apply_crossover(np.zeros(12, int), np.ones(12, int), rng)
    assert (first_child + second_child == 1).all()
    assert np.count_nonzero(np.diff(first_child, prepend=0, append=0)) == 2


@pytest.mark.parametrize("seed", range(10))
def test_mutation_flips_one_bit_of_the_gray_codes(seed):
    rng = np.random.default_rng(seed)
    chromosome = rng.integers(2, size=12)
    mutant = apply_mutation(chromosome, GENE_ENDS, rng)
    changed_bits = np.bitwise_xor(compute_gray_codes(chromosome), compute_gray_codes(mutant))
    assert np.bitwise_count(changed_bits).sum() == 1
