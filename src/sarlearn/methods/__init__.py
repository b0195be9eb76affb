"""The methods, one a file."""

from typing import Any

from sarlearn.methods.gradual import Gradual
from sarlearn.methods.graph import Graph
from sarlearn.methods.mean_teacher import MeanTeacher
from sarlearn.methods.mixmatch import MixMatch
from sarlearn.methods.pi_model import PiModel
from sarlearn.methods.sca import Sca
from sarlearn.training.method import Method

METHODS: dict[str, type[Method[Any]]] = {
    "graph": Graph,
    "supervised": Method,
    "gradual": Gradual,
    # SCA, with the two filters of `threshold_filter` switched on by its settings.
    "threshold-filter": Sca,
    "pi-model": PiModel,
    "mean-teacher": MeanTeacher,
    "mixmatch": MixMatch,
    "sca": Sca,
}
