"""Saving and restoring the network, optimizer and RNG states of a training loop."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer


def convert_to_tensors(arrays: Mapping[str, Any]) -> dict[str, Tensor]:
    """Convert a state dict of NumPy arrays to tensors that share their memory."""
    return {name: torch.as_tensor(array) for name, array in arrays.items()}


def convert_to_arrays(tensors: Mapping[str, Tensor]) -> dict[str, Any]:
    """Convert a state dict to C-contiguous NumPy arrays, which a task's result can hold."""
    return {name: tensor.contiguous().numpy(force=True) for name, tensor in tensors.items()}


@dataclass(frozen=True)
class TrainingComponents:
    """The torch objects whose state a training loop needs in order to resume bit for bit."""

    networks: list[nn.Module]
    optimizers: list[Optimizer]
    device: torch.device

    def state_dict(self) -> dict[str, Any]:
        """Return the weights, the optimizer states and the RNG states."""
        return {
            "networks": [network.state_dict() for network in self.networks],
            "optimisers": [
                [optimizer.state.get(parameter, {}) for parameter in _list_parameters(optimizer)]
                for optimizer in self.optimizers
            ],
            "random": [module.get_rng_state() for module in self._get_rng_modules()],
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restore a `state_dict`, whose tensors may have become NumPy arrays."""
        for network, weights in zip(self.networks, state["networks"], strict=True):
            network.load_state_dict(convert_to_tensors(weights))
        for optimizer, parameter_states in zip(self.optimizers, state["optimisers"], strict=True):
            _load_optimizer_state(optimizer, parameter_states)
        # Not strict: a run that resumes on another device restores the RNG states that apply.
        for module, rng_state in zip(self._get_rng_modules(), state["random"], strict=False):
            module.set_rng_state(torch.as_tensor(rng_state))

    def _get_rng_modules(self) -> list[Any]:
        if self.device.type == "cpu":
            return [torch]
        return [torch, torch.get_device_module(self.device)]


def _load_optimizer_state(optimizer: Optimizer, parameter_states: list[dict[str, Any]]) -> None:
    """Restore per-parameter states, such as Adam's moments, and keep the hyperparameters."""
    restored_states = {}
    parameters = _list_parameters(optimizer)
    for index, (parameter, state) in enumerate(zip(parameters, parameter_states, strict=True)):
        if state:
            restored_states[index] = {
                name: _match_memory_format(value, parameter)
                for name, value in convert_to_tensors(state).items()
            }
    optimizer.load_state_dict(optimizer.state_dict() | {"state": restored_states})


def _list_parameters(optimizer: Optimizer) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def _match_memory_format(value: Tensor, parameter: Tensor) -> Tensor:
    """Copy `value` to the memory format of `parameter`, as fused optimizers require."""
    if value.ndim == 0:
        return value
    return torch.empty_like(parameter).copy_(value)
