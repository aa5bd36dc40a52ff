"""A depthwise convolution that trains quickly on a CPU.

oneDNN has no direct kernel for the gradients of 5×5 or strided depthwise filters, and its
general one takes half of a MobileNet's training step.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from uw_perception.common.arrays import Floats
from uw_perception.common.jit import kernel


@kernel(fastmath=True)
def _gradients(
    x_bhwc: Floats, weight_hwc: Floats, upstream_bhwc: Floats, stride: int
) -> tuple[Floats, Floats]:
    batch, rows, columns, channels = upstream_bhwc.shape
    side = len(weight_hwc)
    by_x, by_weight = np.zeros_like(x_bhwc), np.zeros_like(weight_hwc)
    for b in range(batch):
        for row in range(rows):
            for column in range(columns):
                top, left = row * stride - side // 2, column * stride - side // 2
                for i in range(max(0, -top), min(side, x_bhwc.shape[1] - top)):
                    for j in range(max(0, -left), min(side, x_bhwc.shape[2] - left)):
                        y, x = np.uint64(top + i), np.uint64(left + j)
                        for c in range(channels):
                            upstream = upstream_bhwc[b, row, column, c]
                            by_weight[i, j, c] += x_bhwc[b, y, x, c] * upstream
                            by_x[b, y, x, c] += weight_hwc[i, j, c] * upstream
    return by_x, by_weight


def _channels_last(tensor: Tensor) -> Floats:
    return tensor.detach().movedim(-3, -1).float().contiguous().numpy()


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.stride = stride
        return functional.conv2d(x, weight, None, stride, weight.shape[-1] // 2, 1, len(weight))

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        x, weight = ctx.saved_tensors
        x_bhwc, weight_hwc, upstream_bhwc = map(_channels_last, (x, weight[:, 0], upstream[0]))
        by_x, by_weight = (
            torch.from_numpy(array).movedim(-1, -3)
            for array in _gradients(x_bhwc, weight_hwc, upstream_bhwc, ctx.stride)
        )
        return by_x, by_weight[:, None], None


class DepthwiseConv(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        quick_already = self.kernel_size == (3, 3) and self.stride == (1, 1)
        if input.requires_grad and input.is_cpu and not quick_already:
            output: Tensor = _Depthwise.apply(input, self.weight, self.stride[0])
            return output
        return super().forward(input)


def speed_up_depthwise(net: nn.Module) -> None:
    for name, old in list(net.named_modules()):
        if type(old) is nn.Conv2d and old.groups == old.out_channels > 1 and old.bias is None:
            side, channels = old.kernel_size[0], old.groups
            new = DepthwiseConv(
                channels, channels, side, old.stride[0], side // 2, groups=channels, bias=False
            )
            new.weight = old.weight
            net.set_submodule(name, new)
