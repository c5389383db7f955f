"""The gradient norm of a critic with respect to its input, with a fast double backward.

PyTorch's double backward of a convolution convolves with a kernel as large as the image, which can
take most of a training step. Here the input gradient is an explicit transposed convolution, so
differentiating it again is an ordinary backward pass.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.grad import conv2d_weight
from torch.overrides import TorchFunctionMode

CriticFn = Callable[[Tensor], Tensor]
"""Maps images of shape (batch_size, channels, size, size) to scores of shape (batch_size,)."""


def compute_squared_gradient_norm(critic: CriticFn, images: Tensor) -> Tensor:
    """Compute the squared L2 norm of the gradient of each image's score with respect to the image.

    Returns:
        A tensor of shape (batch_size,) that is differentiable in the critic's parameters.
    """
    images = images.detach().requires_grad_()
    with Conv2dGradfixMode():
        scores = critic(images)
    (gradient,) = torch.autograd.grad(scores.sum(), images, create_graph=True)
    return gradient.square().sum((1, 2, 3))


class Conv2dGradfixMode(TorchFunctionMode):
    """A context in which `functional.conv2d` has the fast double backward.

    It supports only the calls of `EqualizedLayer`: with a bias, `padding` and a stride of 1.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        function = _apply_conv2d if func is functional.conv2d else func
        return function(*args, **(kwargs or {}))


def _apply_conv2d(inputs: Tensor, weight: Tensor, bias: Tensor, *, padding: int) -> Any:
    return _Conv2dFunction.apply(inputs, weight, bias, padding)


class _Conv2dFunction(torch.autograd.Function):
    """A convolution whose input gradient is an explicit transposed convolution."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor, padding: int) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        ctx.padding = padding
        return functional.conv2d(inputs, weight, bias, padding=padding)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        grad_input = functional.conv_transpose2d(grad_output, weight, padding=ctx.padding)
        if torch.is_grad_enabled():
            # This is the pass with create_graph=True, which needs only the input gradient.
            return grad_input, None, None, None
        grad_weight = conv2d_weight(inputs, weight.shape, grad_output, padding=ctx.padding)  # type: ignore[no-untyped-call]
        grad_bias = grad_output.sum((0, 2, 3))
        return grad_input, grad_weight, grad_bias, None
