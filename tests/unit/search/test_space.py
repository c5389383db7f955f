"""Tests of the dimensions of a search space."""

from evenscan.search.space import (
    CategoricalDimension,
    ContinuousDimension,
    format_block_name,
    is_block_dimension,
)


def test_continuous_dimension_interpolates_on_its_scale_and_rounds():
    assert ContinuousDimension(0, 1).decode_coordinate(0.123456) == 0.123
    assert ContinuousDimension(1e-5, 1e-3, is_log_scale=True).decode_coordinate(0.5) == 1e-4


def test_rounding_does_not_exceed_the_bounds():
    dimension = ContinuousDimension(0.12345, 0.56789)
    assert dimension.decode_coordinate(0) == dimension.low
    assert dimension.decode_coordinate(1) == dimension.high


def test_categorical_grid_decodes_to_each_canonical_value():
    dimension = CategoricalDimension(["a", "B", "c"], canonicalize=str.lower)
    coordinates = dimension.get_grid_coordinates()
    assert list(map(dimension.decode_coordinate, coordinates)) == ["a", "b", "c"]
    assert dimension.decode_coordinate(1) == "c"


def test_block_names_are_distinguished_from_config_keys():
    assert format_block_name(12) == "block 12"
    assert is_block_dimension("block 12")
    assert not is_block_dimension("topology.blocks")
