"""The sections `hyperscan_config` and `kfold`. Only a scan reads them, so they cannot stop a plain fit."""

import typing
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from nbfit.errors import InputError
from nbfit.runcard.card import Runcard
from nbfit.runcard.fields import (
    Conflicts,
    Count,
    EmptyList,
    EmptyMapping,
    Flag,
    Fraction,
    Name,
    Names,
    Number,
    Positive,
    Section,
)
from nbfit.runcard.messages import explain
from nbfit.runcard.parsing import parse
from nbfit.runcard.spelling import suggest
from nbfit.settings import Initializer, N3fitInitializer, Optimizer

SCAN_SECTIONS = ("hyperscan_config", "kfold")

Statistic = Literal["average", "average_best", "best_worst", "std"]


class _Checked(Section):
    """Names its unknown keys, and wants both ends of each `min_` and `max_` pair, in order."""

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, keys: Any) -> Any:
        unknown = [str(key) for key in keys if key not in cls.model_fields] if isinstance(keys, dict) else []
        Conflicts.raise_any((key, f"unknown key; {suggest(key, cls.model_fields)}") for key in unknown)
        return keys

    def conflicts(self) -> Iterator[tuple[str, str]]:
        for low in (key for key in type(self).model_fields if key.startswith("min")):
            high = low.replace("min", "max", 1)
            given = [key for key in (low, high) if getattr(self, key) is not None]
            if len(given) == 1:
                yield given[0], f"needs {high if given == [low] else low} too; add it"
            elif given and getattr(self, low) > getattr(self, high):
                yield low, f"{getattr(self, low):g} exceeds {high}; swap them"


def _defaults(*keys: str, **values: float) -> BeforeValidator:
    """Fills in `values` if the mapping has one of `keys`."""
    return BeforeValidator(
        lambda given: values | given if isinstance(given, dict) and given.keys() & keys else given or {}
    )


class Bounds(_Checked):
    min: Positive
    max: Positive
    sampling: Literal["uniform", "log"] = "uniform"


Sampled = Annotated[
    Bounds, BeforeValidator(lambda value: value if isinstance(value, dict) else {"min": value, "max": value})
]


class OptimizerSpace(_Checked):
    optimizer_name: Optimizer
    learning_rate: Sampled | None = None
    clipnorm: Sampled | None = None


class StoppingSpace(_Checked):
    min_epochs: Count | None = None
    max_epochs: Count | None = None
    min_patience: Fraction | None = None
    max_patience: Fraction | None = None


class PositivitySpace(_Checked):
    min_multiplier: Positive | None = None
    max_multiplier: Positive | None = None
    min_initial: Positive | None = None
    max_initial: Positive | None = None


class ArchitectureSpace(_Checked):
    """The runcard's own rules judge the activations and the layer types."""

    n_layers: Annotated[tuple[Count, ...], EmptyList] = ()
    min_units: Count | None = None
    max_units: Count | None = None
    activations: Names = ()
    initializers: Annotated[
        tuple[Initializer, ...],
        BeforeValidator(lambda names: typing.get_args(N3fitInitializer) if names == "ALL" else names or ()),
    ] = ()
    layer_types: Names = ()
    max_drop: Fraction | None = None
    min_feature_scaling_points: Count | None = None
    max_feature_scaling_points: Count | None = None

    def conflicts(self) -> Iterator[tuple[str, str]]:
        yield from super().conflicts()
        if self.n_layers and self.min_units is None and self.max_units is None:
            yield "n_layers", "needs min_units and max_units; add them"


class SearchSpace(_Checked):
    stopping: Annotated[
        StoppingSpace, _defaults("min_patience", "max_patience", min_patience=0.0, max_patience=1.0)
    ] = StoppingSpace.model_construct()
    positivity: Annotated[PositivitySpace, _defaults("max_multiplier", min_multiplier=1.0)] = (
        PositivitySpace.model_construct()
    )
    optimizer: Annotated[tuple[OptimizerSpace, ...], EmptyList] = ()
    architecture: Annotated[ArchitectureSpace, EmptyMapping] = ArchitectureSpace.model_construct()
    integrability: Any = Field(None, exclude=True)


class Partition(_Checked):
    datasets: Annotated[tuple[Name, ...], EmptyList]
    overfit: Flag = False


class Folding(_Checked):
    partitions: Annotated[tuple[Partition, ...], EmptyList] = ()
    loss_type: Literal["chi2", "chi2exp", "chi2p", "logp", "phi2"] = "chi2"
    replica_statistic: Statistic = "average"
    fold_statistic: Statistic = "average"
    reduce_proportion: Annotated[Number, Field(gt=0, le=1)] = 0.85
    penalties: Annotated[tuple[Literal["saturation", "patience", "integrability"], ...], EmptyList] = ()
    penalties_in_loss: Flag = False
    threshold: Positive = 50.0
    std_threshold: Positive = 2.0
    acceptable_chi2: Positive = 1.2
    target: Any = Field(None, exclude=True)
    verbosity: Any = Field(None, exclude=True)


class Scan(Section):
    hyperscan_config: SearchSpace
    kfold: Annotated[Folding, EmptyMapping] = Folding.model_construct()

    @property
    def notes(self) -> Iterator[str]:
        for section, key in (
            ("hyperscan_config", "integrability"),
            ("kfold", "target"),
            ("kfold", "verbosity"),
        ):
            if getattr(getattr(self, section), key) is not None:
                yield f"{section}.{key} has no effect: n3fit does not read it either"


def read_scan(card: Runcard) -> Scan:
    document = parse(card.source, card.path)[0]
    try:
        return Scan.model_validate({key: document[key] for key in SCAN_SECTIONS if key in document})
    except ValidationError as error:
        problems = [f"{key}: {message}" for key, message in explain(error)]
        raise InputError("\n  ".join([f"{card.path} does not describe a scan:", *problems])) from error
