"""Neural-network fits of parton distributions from n3fit runcards."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# In a checkout, `kernels/` and `mpi/` sit beside this package instead of inside it.
_root = Path(__file__).parent.parent
if (_root / "pyproject.toml").is_file() and (_root / "kernels").is_dir():
    __path__.append(str(_root))

# The public names and their modules, which are imported on first use so that commands start quickly.
_MODULES = {
    "Fit": "output.store",
    "InputError": "errors",
    "Shapes": "benchmark.shapes",
    "bench": "benchmark.running",
    "closure": "studies.closure.running",
    "check": "audit.auditing",
    "combine": "ensemble.mixing",
    "fantomas": "metamorphs.fantomas",
    "fetch": "fetching",
    "fit": "fitting",
    "future": "studies.future.history",
    "hyperopt": "studies.hyperopt.running",
    "impact": "studies.impact.running",
    "hessian": "ensemble.converting",
    "hopscotch": "scans.scanning",
    "init": "demo",
    "iterate": "iteration",
    "large_x": "studies.future.large_x",
    "lagrange": "metamorphs.lagrange",
    "load_fit": "output.store",
    "predict": "predictions",
    "pulls": "ensemble.pulling",
    "selection": "ensemble.confounding",
    "train_replicas": "fitting",
    "write_report": "report.writing",
}

if TYPE_CHECKING:
    from nbfit.audit.auditing import check as check
    from nbfit.benchmark.running import bench as bench
    from nbfit.benchmark.shapes import Shapes as Shapes
    from nbfit.demo import init as init
    from nbfit.ensemble.confounding import selection as selection
    from nbfit.ensemble.converting import hessian as hessian
    from nbfit.ensemble.mixing import combine as combine
    from nbfit.ensemble.pulling import pulls as pulls
    from nbfit.errors import InputError as InputError
    from nbfit.fetching import fetch as fetch
    from nbfit.fitting import fit as fit
    from nbfit.fitting import train_replicas as train_replicas
    from nbfit.iteration import iterate as iterate
    from nbfit.metamorphs.fantomas import fantomas as fantomas
    from nbfit.metamorphs.lagrange import lagrange as lagrange
    from nbfit.output.store import Fit as Fit
    from nbfit.output.store import load_fit as load_fit
    from nbfit.predictions import predict as predict
    from nbfit.report.writing import write_report as write_report
    from nbfit.scans.scanning import hopscotch as hopscotch
    from nbfit.studies.closure.running import closure as closure
    from nbfit.studies.future.history import future as future
    from nbfit.studies.future.large_x import large_x as large_x
    from nbfit.studies.hyperopt.running import hyperopt as hyperopt
    from nbfit.studies.impact.running import impact as impact
else:
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'nbfit' has no attribute {name!r}")
        return getattr(importlib.import_module(f"nbfit.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
