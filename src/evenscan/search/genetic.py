"""The genetic algorithm of Louati et al. 2022.

A chromosome is one bit string, with one gene per dimension. A gene is a binary number that
selects one of its dimension's grid coordinates.
"""

import numpy as np
from numpy.typing import NDArray

from evenscan.search.config import SearchConfig
from evenscan.search.objective import Objective, UnitPoint
from evenscan.search.space import Dimension

Chromosome = NDArray[np.int64]
"""Zeros and ones, of shape (bit_count,)."""

PARENT_COUNT = 2
TOURNAMENT_SIZE = 2


def run_genetic_search(
    objective: Objective, dimensions: list[Dimension], config: SearchConfig, seed: int
) -> None:
    """Evolve a random population with tournament selection, crossover, mutation and elitism."""
    rng = np.random.default_rng(seed)
    grids = [dimension.get_grid_coordinates(fine=True) for dimension in dimensions]
    gene_lengths = [max(1, (len(grid) - 1).bit_length()) for grid in grids]
    gene_ends = np.cumsum(gene_lengths)

    population = list(rng.integers(2, size=(config.population, sum(gene_lengths))))
    for _ in range(config.iterations + 1):
        unit_points = [decode_chromosome(chromosome, gene_ends, grids) for chromosome in population]
        losses = objective(unit_points)
        population = _breed_generation(population, losses, gene_ends, config, rng)


def decode_chromosome(
    chromosome: Chromosome, gene_ends: NDArray[np.int64], grids: list[list[float]]
) -> UnitPoint:
    """Return the grid coordinate that each gene selects.

    Args:
        chromosome: The bits of all genes, each with its most significant bit first.
        gene_ends: The index after the last bit of each gene.
        grids: The coordinates of each dimension. A gene's range is scaled to its grid's length.
    """
    unit_point = []
    for grid, gene in zip(grids, _split_genes(chromosome, gene_ends), strict=True):
        gene_value = int("".join(map(str, gene)), base=2)
        unit_point.append(grid[gene_value * len(grid) // 2 ** len(gene)])
    return unit_point


def apply_crossover(
    first: Chromosome, second: Chromosome, rng: np.random.Generator
) -> tuple[Chromosome, Chromosome]:
    """Two-point crossover: return copies that exchange the bits between two random positions."""
    start, end = sorted(rng.choice(len(first) + 1, 2, replace=False))
    bit_indices = np.arange(len(first))
    is_exchanged = (start <= bit_indices) & (bit_indices < end)
    return np.where(is_exchanged, second, first), np.where(is_exchanged, first, second)


def apply_mutation(
    chromosome: Chromosome, gene_ends: NDArray[np.int64], rng: np.random.Generator
) -> Chromosome:
    """Return a copy in which one random bit of the genes' Gray codes is flipped."""
    genes = _split_genes(chromosome, gene_ends)
    gray_bits = np.concatenate([np.diff(gene, prepend=0) % 2 for gene in genes])
    gray_bits[rng.integers(len(gray_bits))] ^= 1
    gray_genes = _split_genes(gray_bits, gene_ends)
    return np.concatenate([gray_gene.cumsum() % 2 for gray_gene in gray_genes])


def _breed_generation(
    population: list[Chromosome],
    losses: list[float],
    gene_ends: NDArray[np.int64],
    config: SearchConfig,
    rng: np.random.Generator,
) -> list[Chromosome]:
    """Return the next generation: the best chromosome, and the children of tournament winners."""
    next_generation = [population[np.argmin(losses)]]
    while len(next_generation) < config.population:
        tournaments = rng.integers(len(population), size=(PARENT_COUNT, TOURNAMENT_SIZE))
        winner_indices = [min(entrants, key=losses.__getitem__) for entrants in tournaments]
        first, second = (population[index] for index in winner_indices)
        if rng.random() < config.crossover:
            first, second = apply_crossover(first, second, rng)
        for child in (first, second):
            if rng.random() < config.mutation:
                next_generation.append(apply_mutation(child, gene_ends, rng))
            else:
                next_generation.append(child)
    return next_generation[: config.population]


def _split_genes(chromosome: Chromosome, gene_ends: NDArray[np.int64]) -> list[Chromosome]:
    return np.split(chromosome, gene_ends[:-1])
