import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from evenscan.compute.state_file import load_state, save_state
from support.resuming import assert_bitwise_equal

JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda children: st.lists(children) | st.dictionaries(st.text(), children),
    max_leaves=8,
)


@given(JSON_VALUES)
def test_json_values_tensors_and_scalars_round_trip(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "state"
    weight = torch.rand(2, 3, 4, 4).to(memory_format=torch.channels_last)
    save_state(path, [value, weight, torch.tensor(3), np.float32(2)])

    loaded_value, loaded_weight, loaded_step, loaded_scalar = load_state(path)
    assert loaded_value == value
    assert_bitwise_equal(torch.tensor(loaded_weight), weight)
    assert loaded_step.shape == ()
    assert loaded_scalar == 2
