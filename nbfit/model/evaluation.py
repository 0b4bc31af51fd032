"""A replica's PDF in float64 with converged sum rules: the one behind every reported number."""

from dataclasses import dataclass

import numpy as np

from nbfit.arrays import Floats
from nbfit.errors import InputError
from nbfit.kernels.pdf import pdf_forward, set_exponents
from nbfit.model.assembly import allocate_scratch, allocate_state, assemble_model
from nbfit.model.bases import FUNCTIONS
from nbfit.model.input_map import X_MIN, InputMap
from nbfit.model.parameters import Weights, draw_weights, plan_layout
from nbfit.model.quadrature import Quadrature, converged_rule
from nbfit.model.spreading import spread
from nbfit.settings import ModelSettings

# Without a prefactor, first weights are drawn again while a norm exceeds this times the median norm.
WORST_FIRST_NORM = 10.0
MOST_DRAWS = 100


@dataclass(frozen=True)
class Evaluation:
    xf: Floats  # (n_x, len(FUNCTIONS))
    integrals: Floats  # (len(FUNCTIONS),) ∫ xf dx for the singlet and the gluon, ∫ f dx for the others
    norms: Floats  # (len(FUNCTIONS),) the factors that the sum rules applied


class PdfEvaluator:
    """Evaluates weights on a fixed x-grid. Each thread needs its own."""

    def __init__(
        self, settings: ModelSettings, input_map: InputMap, x: Floats, rule: Quadrature | None = None
    ) -> None:
        if not np.all((x >= X_MIN * (1 - 1e-12)) & (x <= 1)):
            raise InputError(f"the model covers {X_MIN:g} <= x <= 1, not {x.min():g} <= x <= {x.max():g}")
        rule = rule or converged_rule(x, input_map)
        self._settings, self._input_map, self._layout = settings, input_map, plan_layout(settings)
        self._model = assemble_model(settings, rule, len(x), len(FUNCTIONS), np.float64)
        self._state = allocate_state(settings, self._model, input_map(rule.points), slots=1)
        self._scratch = allocate_scratch(settings, self._model)

    def __call__(self, weights: Weights) -> Evaluation:
        model, state = self._model, self._state
        state.parameters[0] = self._layout.flatten(weights)
        set_exponents(model, state, self._scratch, 0)
        pdf_forward(model, state, self._scratch, 0)
        xf = state.pdf[0, : model.n_x * len(FUNCTIONS)].reshape(model.n_x, len(FUNCTIONS))
        with np.errstate(invalid="ignore"):  # an integral of zero has an infinite norm
            return Evaluation(xf.copy(), state.integrals[0] * state.norms[0], state.norms[0].copy())

    def first_weights(self, seed: int) -> Weights:
        """Initial weights. Without a prefactor an integral can come out near zero, and its norm huge."""
        generator = np.random.default_rng(seed)
        for _ in range(MOST_DRAWS):
            weights = draw_weights(self._settings, generator)
            if self._settings.initializer == "spread":
                spread(self._settings, self._input_map, weights, generator)
            if self._settings.prefactor != "none":
                break
            norms = np.abs(self(weights).norms[self._model.rules["imposed"] == 1])
            if not len(norms) or norms.max() < WORST_FIRST_NORM * np.median(norms):
                break
        return weights
