"""A replica's weights and exponents: their first values, and their place in the kernels' flat vector."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from nbfit.arrays import Floats, Ints, padded
from nbfit.kernels.activations import ACTIVATIONS, IDENTITY, LINEAR
from nbfit.kernels.network import FIRST_OUTPUT, INPUTS, OUTPUTS, WEIGHTS_START
from nbfit.settings import Initializer, ModelSettings

TRUNCATED_STD = 0.87962566103423978  # of a unit normal distribution cut at ±2


@dataclass(frozen=True)
class Weights:
    # Each (inputs + 1, outputs): the kernel, then a row of biases. With `per_flavour`, output after output.
    layers: tuple[Floats, ...]
    exponents: Floats  # (2, n_outputs) α and β


@dataclass(frozen=True)
class Layout:
    """Each kernel and each bias fills whole vectors of its own, padded with zeros, to be clipped alone."""

    layers: Ints  # (n_layers, 7), see `kernels.network`
    tensors: Ints  # (2 * n_layers + 1,) where each kernel's and bias's vectors start; last, the exponents'
    n_outputs: int
    n_rows: int  # of the network's nodes

    @property
    def size(self) -> int:
        return int(self.tensors[-1]) + padded(2 * self.n_outputs)

    @property
    def delta_rows(self) -> int:
        """Of the scratch space in which gradients pass from layer to layer."""
        return int(self.layers[:, OUTPUTS].max() + self.layers[-1, FIRST_OUTPUT])

    def view(self, parameters: Floats) -> Weights:
        """The weights within a flat vector, sharing its memory."""
        layers = tuple(
            parameters[start : start + (inputs + 1) * outputs].reshape(-1, outputs)
            for inputs, outputs, start in self.layers[:, [INPUTS, OUTPUTS, WEIGHTS_START]]
        )
        return Weights(layers, parameters[self.tensors[-1] :][: 2 * self.n_outputs].reshape(2, -1))

    def flatten(self, weights: Weights) -> Floats:
        parameters = np.zeros(self.size)
        view = self.view(parameters)
        for target, source in zip(
            (*view.layers, view.exponents), (*weights.layers, weights.exponents), strict=True
        ):
            target[:] = source
        return parameters


def plan_layout(settings: ModelSettings) -> Layout:
    shapes, depth, n_outputs = layer_shapes(settings), len(settings.widths), settings.widths[-1]
    hidden_rows = sum(outputs + 1 for i, (_, outputs) in enumerate(shapes, 1) if i % depth)
    free_row = shapes[0][0] + 1
    outputs_row = free_row + hidden_rows
    layers, tensors, row = [], [0], 0
    for i, (inputs, outputs) in enumerate(shapes):
        perceptron, level = divmod(i, depth)
        activation = ACTIVATIONS.index(settings.activations[level])
        if activation == LINEAR and level == settings.dropout_layer:
            activation = IDENTITY
        # The kernel's padding goes before it, so that the biases follow as one more row.
        biases = tensors[-1] + padded(inputs * outputs)
        tensors += [biases, biases + padded(outputs)]
        layer = inputs, outputs, activation, biases - inputs * outputs, row
        if level < depth - 1:
            layers.append((*layer, free_row, -1))
            row, free_row = free_row, free_row + outputs + 1
        else:
            layers.append((*layer, outputs_row + perceptron, perceptron))
            row = 0
    return Layout(
        np.array(layers, np.int64), np.array(tensors, np.int64), n_outputs, outputs_row + n_outputs + 1
    )


def layer_shapes(settings: ModelSettings) -> list[tuple[int, int]]:
    """The inputs and outputs of each of `Weights.layers`."""
    *widths, n_outputs = (2 if settings.input == "x_logx" else 1, *settings.widths)
    if settings.per_flavour:
        return list(itertools.pairwise((*widths, 1))) * n_outputs
    return list(itertools.pairwise((*widths, n_outputs)))


def count_weights(settings: ModelSettings) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in layer_shapes(settings))


def split_weights(settings: ModelSettings, layers: Floats, exponents: Floats) -> Weights:
    """The weights from a row of `Replicas.weights` and of `Replicas.exponents`."""
    shapes = [(inputs + 1, outputs) for inputs, outputs in layer_shapes(settings)]
    *parts, _ = np.split(layers, np.cumsum([rows * columns for rows, columns in shapes]))
    return Weights(tuple(part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)), exponents)


def exponent_ranges(settings: ModelSettings) -> Floats:
    """(2, 2, n_outputs): the lower and the upper ends of α and β."""
    return np.array([(output.smallx, output.largex) for output in settings.outputs], float).T


def exponent_bounds(settings: ModelSettings) -> Floats:
    """(2, 2 * n_outputs): what training keeps α and β within. Fixed ones, if loaded, may lie anywhere."""
    trainable = [output.trainable for output in settings.outputs]
    return np.where(trainable, exponent_ranges(settings), [[[-np.inf]], [[np.inf]]]).reshape(2, -1)


def draw_weights(settings: ModelSettings, generator: np.random.Generator) -> Weights:
    layers = tuple(
        np.vstack([_draw_kernel(settings.initializer, shape, generator), np.zeros(shape[1])])
        for shape in layer_shapes(settings)
    )
    return Weights(layers, np.asarray(generator.uniform(*exponent_ranges(settings))))


def _draw_kernel(initializer: Initializer, shape: tuple[int, int], generator: np.random.Generator) -> Floats:
    variance = 2 / sum(shape)
    if initializer in ("glorot_normal", "spread"):
        return np.asarray(
            ndtri(generator.uniform(ndtr(-2), ndtr(2), shape)) * np.sqrt(variance) / TRUNCATED_STD
        )
    limit = np.sqrt(3 * variance) if initializer == "glorot_uniform" else 0.5
    return generator.uniform(-limit, limit, shape)
