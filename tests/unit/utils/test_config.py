from functools import reduce

from hypothesis import given
from hypothesis import strategies as st

from evenscan.utils.config import flatten_dict, merge_dicts, unflatten_key

KEYS = st.sampled_from("abc")
NESTED_DICTS = st.recursive(
    st.dictionaries(KEYS, st.integers(), min_size=1),
    lambda children: st.dictionaries(KEYS, children | st.integers(), min_size=1),
)


@given(NESTED_DICTS)
def test_unflattening_and_merging_inverts_flatten_dict(values):
    branches = [unflatten_key(key, value) for key, value in flatten_dict(values).items()]
    assert reduce(merge_dicts, branches) == values


def test_mapping_under_a_leaf_key_is_not_flattened():
    values = {"balance": {"class_factors": {"a.b": 2}}}
    assert flatten_dict(values, leaf_keys={"class_factors"}) == {
        "balance.class_factors": {"a.b": 2}
    }


def test_empty_override_replaces_a_mapping():
    assert merge_dicts({"thin": {"COVID": 50}}, {"thin": {}}) == {"thin": {}}
