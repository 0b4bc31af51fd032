"""What a runcard says about the model and its training, free of the runcard's libraries."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

Activation = Literal[
    "linear", "tanh", "sigmoid", "modified_tanh", "tanh_shrink", "silu", "elu", "selu", "exponential",
    "softplus", "log_sigmoid", "mish", "gelu", "softsign", "squareplus", "square", "square_singlet",
    "relu", "leaky_relu", "relu6", "hard_tanh", "hard_sigmoid", "sparse_sigmoid", "hard_silu", "sparse_plus",
    "hard_shrink", "soft_shrink",
]  # fmt: skip
N3fitInitializer = Literal["glorot_normal", "glorot_uniform", "random_uniform"]
Initializer = Literal[N3fitInitializer, "spread"]
Input = Literal["x_logx", "x", "ecdf", "n3fit_scaling"]
Optimizer = Literal["Adam", "Nadam", "Amsgrad", "Adamax", "RMSprop", "Adadelta", "Adagrad", "SGD"]
Prefactor = Literal["full", "smallx", "none"]
SumRules = Literal["ALL", "MSR", "VSR", "ALLBUTCSR", "NONE"]


@dataclass(frozen=True)
class Output:
    """One network output and the ranges of its prefactor x^(1-α) (1-x)^β."""

    name: str
    smallx: tuple[float, float]  # α; (1, 1) where the model has no such factor
    largex: tuple[float, float]  # β; (0, 0) likewise
    trainable: bool


@dataclass(frozen=True)
class ModelSettings:
    widths: tuple[int, ...]  # hidden layers, then the output layer
    activations: tuple[Activation, ...]
    initializer: Initializer
    input: Input
    input_knots: int  # of the `ecdf` and `n3fit_scaling` maps; 0 otherwise
    prefactor: Prefactor
    basis: str  # a key of `nbfit.model.bases.BASES`
    outputs: tuple[Output, ...]
    sum_rules: SumRules
    per_flavour: bool = False  # each output has hidden layers of its own
    dropout: float = 0.0

    @property
    def dropout_layer(self) -> int | None:
        """As in n3fit, dropout follows the second-to-last hidden layer, if there is one."""
        acts = self.dropout > 0 and len(self.widths) > 2 and not self.per_flavour
        return len(self.widths) - 3 if acts else None


@dataclass(frozen=True)
class Schedule:
    """A penalty's multiplier: `initial` at first, times `growth` after every hundredth epoch."""

    initial: float
    growth: float


@dataclass(frozen=True)
class TrainingSettings:
    optimizer: Optimizer
    learning_rate: float
    clipnorm: float
    epochs: int  # steps to run at most
    patience: int  # steps without improvement that end a replica
    stopping_delta: float
    threshold_chi2: float
    positivity_threshold: float
    schedules: tuple[Schedule, ...]  # one for each of `Problem.penalties`
    double_precision: bool


@dataclass(frozen=True)
class SamplingSettings:
    """How replicas differ from each other."""

    trvlseed: int
    nnseed: int
    mcseed: int
    genrep: bool
    same_trvl_per_replica: bool
    fractions: tuple[float, ...]  # training share of each of `Problem.datasets`, in the data basis
    diagonal_fraction: float


@dataclass(frozen=True)
class Trial:
    """Hyperparameters. The trials of a fit agree in their input map, prefactor, basis and sum rules."""

    model: ModelSettings
    training: TrainingSettings


@dataclass(frozen=True)
class Start:
    """The weights files that replicas start from."""

    path: str  # one file for all, or a fit's folder
    name: str  # of the file in each of that fit's replicas; "" for one file
    checksum: str  # of the one file, or of the fit's first

    def file(self, number: int) -> Path:
        return Path(self.path, "nnfit", f"replica_{number}", self.name) if self.name else Path(self.path)


@dataclass(frozen=True)
class FitSettings:
    model: ModelSettings
    training: TrainingSettings
    sampling: SamplingSettings
    # If there are any, replica r takes number r modulo their count, and the fields above repeat the first.
    trials: tuple[Trial, ...] = ()
    start: Start | None = None  # without one, the first weights are drawn

    @property
    def all_trials(self) -> tuple[Trial, ...]:
        return self.trials or (Trial(self.model, self.training),)

    def of_replica(self, number: int) -> "FitSettings":
        """With that replica's model and training."""
        if not self.trials:
            return self
        trial = self.trials[number % len(self.trials)]
        return replace(self, model=trial.model, training=trial.training)
