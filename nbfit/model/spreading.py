"""The `spread` initialiser: first weights with which every node varies over x.

With zero biases and one input, a layer's nodes are all the same odd function at different scales, and four
layers of |z| tanh z leave outputs of 1e-9. A model without a prefactor must build its whole shape from them.
"""

import numpy as np

from nbfit.arrays import Floats, aligned_zeros
from nbfit.kernels.activations import LINEAR, activate_layer
from nbfit.kernels.network import ACTIVATION
from nbfit.model.bases import BASES, T3, T8, V3, V8, V
from nbfit.model.input_map import InputMap
from nbfit.model.parameters import Weights, plan_layout
from nbfit.model.quadrature import evenly_stretched
from nbfit.settings import ModelSettings

POINTS = 32  # whole vectors
SIZE = 0.5  # root mean square of a hidden layer before its activation; at 1, many more replicas stall


def spread(
    settings: ModelSettings, input_map: InputMap, weights: Weights, generator: np.random.Generator
) -> None:
    """Adjust drawn weights in place."""
    depth, activations = len(settings.widths), plan_layout(settings).layers[:, ACTIVATION]
    inputs = np.linspace(-1, 1, POINTS)[None] if input_map.is_scaling else input_map(evenly_stretched(POINTS))
    shapes = []  # each perceptron's last hidden nodes, less their values at x = 1
    for first in range(0, len(weights.layers), depth):
        nodes = inputs
        for i in range(first, first + depth - 1):
            nodes = _activated(activations[i], _centre_and_scale(weights.layers[i], nodes, generator))
        shapes.append(nodes - nodes[:, -1:])
    # A network that offers one shape cannot vanish at both ends.
    if settings.prefactor == "none" and all(np.linalg.matrix_rank(own, rtol=1e-9) > 1 for own in shapes):
        _make_integrable(settings, weights.layers[depth - 1 :: depth], [own[:, 0] for own in shapes])


def _centre_and_scale(layer: Floats, nodes: Floats, generator: np.random.Generator) -> Floats:
    """Let each sum cross zero at a point of its own. Returns the (outputs, POINTS) sums."""
    sums = np.einsum("io,ip->op", layer[:-1], nodes)
    layer[-1] = -sums[np.arange(len(sums)), generator.integers(POINTS, size=len(sums))]
    sums += layer[-1, :, None]
    scale = SIZE / (np.sqrt(np.mean(sums**2)) or SIZE)
    layer *= scale
    return np.asarray(scale * sums)


def _activated(activation: int, sums: Floats) -> Floats:
    nodes, slopes = aligned_zeros((2, sums.size), float)
    nodes[:] = sums.ravel()
    if activation != LINEAR:
        activate_layer(activation, nodes, slopes, 0, *sums.shape)
    return np.reshape(nodes, sums.shape)


def _make_integrable(settings: ModelSettings, last_layers: tuple[Floats, ...], rises: list[Floats]) -> None:
    """Move the last weights so that the functions which must vanish at small x start out so.

    `rises` holds, for each of the last layers, how much its inputs grow from x = 1 to the smallest x.
    """
    rotation = BASES[settings.basis].rotation([output.name for output in settings.outputs])
    integrable = rotation[[V, V3, V8, T3, T8]]
    outputs = np.concatenate([rise @ layer[:-1] for layer, rise in zip(last_layers, rises, strict=True)])
    excess = np.split(np.linalg.pinv(integrable) @ integrable @ outputs, len(rises))
    for layer, rise, own in zip(last_layers, rises, excess, strict=True):
        layer[:-1] -= np.outer(rise, own) / (rise @ rise or 1)
