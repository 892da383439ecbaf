"""Turning a torch MASNet into the fixed-point form that a collection serves."""

from copy import deepcopy

import numpy as np
import torch

from enfold.model.encoders.fixed_point import BINS, MOST_INPUTS, USUAL_INPUT, Layer, NetworkEncoder
from enfold.model.nn.masnet import MASNet
from enfold.schema.arrays import SATURATED, Ragged
from enfold.schema.errors import InvalidInput

HEADROOM = 0.25  # of the sample's range, on each side, that the activation's table covers too


def _scale(values: torch.Tensor) -> float:
    largest = float(values.abs().max())
    return USUAL_INPUT / min(max(largest, 1e-50), 1e50) if largest > 0 else USUAL_INPUT


@torch.no_grad()
def export(net: MASNet, sample: Ragged) -> NetworkEncoder:
    """`sample` holds typical sets, from which the ranges are taken. A bad one costs only time.

    M2 is left out: being monotone, it can make one code dominate another, and never the reverse.
    """
    if max(size for layer in net.linears for size in layer.weight.shape) > MOST_INPUTS:
        raise InvalidInput(f"weights: a layer that is served has at most {MOST_INPUTS:,} units")
    net = deepcopy(net).to("cpu", torch.float64)
    points = torch.tensor(sample.values, dtype=torch.float64)
    origin = points.mean(dim=0)
    first_scale = _scale(points - origin)
    values, shift = (points - net.origin) / net.unit, (origin - net.origin) / net.unit
    scale, layers = first_scale * float(net.unit), list[Layer]()
    for linear in net.linears:
        weights, bias = linear.weight.T / scale, linear.bias if layers else linear(shift)
        values = linear(values)
        if linear is not net.linears[-1]:
            scale = _scale(values := torch.relu(values))
            layers.append(Layer.nearest((scale * weights).numpy(), (scale * bias + 0.5).numpy()))

    (start, end), (least, most) = net.activation.support(), values.aminmax(dim=0)
    room = HEADROOM * (most - least) + 1e-6
    low = torch.maximum(start, least - room)
    span = (torch.minimum(end, most + room) - low).clamp_min(1e-6)
    per_bin = span / (BINS - 1)
    layers.append(
        Layer.nearest((weights / per_bin).numpy(), ((bias - low) / per_bin + 0.5).numpy())
    )

    heights = net.activation(low + per_bin * torch.arange(BINS)[:, None])
    top = heights.amax(dim=0)
    if net.pooling == "sum":
        sums = values.new_zeros(sample.rows, net.width)
        sums.index_add_(0, torch.tensor(sample.row_of_value), net.activation(values))
        top = torch.maximum(top, sums.amax(dim=0))
    table = (SATURATED * heights / top - 1e-3).ceil().nan_to_num().clamp(0, SATURATED)
    rows = np.ascontiguousarray(table.T.numpy(), np.uint8)
    return NetworkEncoder(origin.numpy(), first_scale, tuple(layers), rows, net.pooling == "sum")
