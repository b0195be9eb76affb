"""Train SAR image-chip classifiers when measured labels are scarce."""

from importlib import import_module
from typing import TYPE_CHECKING

from sarlearn.errors import SarlearnError

if TYPE_CHECKING:
    from sarlearn.analysis import plots as plots
    from sarlearn.analysis.accuracy_estimate import AccuracyEstimate as AccuracyEstimate
    from sarlearn.analysis.accuracy_estimate import estimate_accuracy as estimate_accuracy
    from sarlearn.analysis.audit import Audit as Audit
    from sarlearn.analysis.audit import audit as audit
    from sarlearn.analysis.evaluation import Evaluation as Evaluation
    from sarlearn.analysis.evaluation import evaluate as evaluate
    from sarlearn.analysis.inspection import Inspection as Inspection
    from sarlearn.analysis.inspection import inspect as inspect
    from sarlearn.analysis.report import report as report
    from sarlearn.analysis.suggestions import Suggestions as Suggestions
    from sarlearn.analysis.suggestions import suggest as suggest
    from sarlearn.api import load as load
    from sarlearn.api import train as train
    from sarlearn.benchmarks.splits import open_set_split as open_set_split
    from sarlearn.chips.chip_files import ChipFiles as ChipFiles
    from sarlearn.chips.collection import Chips as Chips
    from sarlearn.chips.manifests import write_manifest as write_manifest
    from sarlearn.chips.reading import read_chips as read_chips
    from sarlearn.chips.simulator import simulate_chips as simulate_chips
    from sarlearn.estimator import ChipClassifier as ChipClassifier
    from sarlearn.model.export import export as export
    from sarlearn.model.predictions import Predictions as Predictions
    from sarlearn.model.trained import Model as Model
    from sarlearn.networks import Network as Network

__version__ = "0.2.0"

# Imported on first use, so that `sarlearn --help` does not wait for PyTorch.
_HOMES = {
    "AccuracyEstimate": "analysis.accuracy_estimate",
    "Audit": "analysis.audit",
    "ChipClassifier": "estimator",
    "ChipFiles": "chips.chip_files",
    "Chips": "chips.collection",
    "Evaluation": "analysis.evaluation",
    "Inspection": "analysis.inspection",
    "Model": "model.trained",
    "Network": "networks",
    "Predictions": "model.predictions",
    "Suggestions": "analysis.suggestions",
    "audit": "analysis.audit",
    "estimate_accuracy": "analysis.accuracy_estimate",
    "evaluate": "analysis.evaluation",
    "export": "model.export",
    "inspect": "analysis.inspection",
    "load": "api",
    "open_set_split": "benchmarks.splits",
    "read_chips": "chips.reading",
    "report": "analysis.report",
    "simulate_chips": "chips.simulator",
    "suggest": "analysis.suggestions",
    "train": "api",
    "write_manifest": "chips.manifests",
}

__all__ = ["SarlearnError", "plots"]
__all__.extend(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "plots":
            return import_module("sarlearn.analysis.plots")
        if name not in _HOMES:
            raise AttributeError(f"module 'sarlearn' has no attribute {name!r}")
        return getattr(import_module(f"sarlearn.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
