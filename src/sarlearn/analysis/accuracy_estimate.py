"""Estimating accuracy with no test set, by leaving each label out of the spreading in turn."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg
from scipy.stats import binomtest

from sarlearn.analysis.links import Links
from sarlearn.analysis.training_chips import TrainingChips
from sarlearn.methods.graph.labelling import with_source
from sarlearn.methods.graph.spreading import Array, Indices, giving_up
from sarlearn.model.trained import Model

_MOST_CHECKS = 300


@dataclass(frozen=True)
class AccuracyEstimate:
    accuracy: float
    low: float
    high: float
    """With `low`, the exact binomial 95% interval."""
    checked: int
    """The labels that were left out."""
    missed: list[str]
    """The paths of those that were given another class. Their labels are worth a second look."""
    unchecked_classes: list[str]
    """Those with no labeled chip, or with one and no source: without it, nothing could name its class."""


def estimate_accuracy(model: Model) -> AccuracyEstimate | None:
    """None where no label can be checked: a network that has seen a label cannot leave it out, so only `graph` can."""
    chips = TrainingChips(model)
    working = np.flatnonzero(chips.roles != "source")
    examples = np.bincount(chips.labels[chips.known])
    checks = np.flatnonzero(chips.roles[working] == "labeled")
    checks = checks[examples[chips.labels[working[checks]]] > 1]
    if "neighbours" not in chips.tensors or not len(checks) or len(working) < 2:
        return None
    checks = np.random.default_rng(0).permutation(checks)[:_MOST_CHECKS]
    links, truth = Links.of(chips), chips.labels[working[checks]]
    ends = links.ends.copy()
    ends[checks] = ends_when_left_out(links, checks)
    source_labels = chips.labels[chips.roles == "source"]
    if len(source_labels) and "from_source" in chips.tensors:
        ends = with_source(ends, chips.tensors["from_source"].double().numpy(), links.firm, source_labels)
    wrong = ends[checks, : len(chips.classes)].argmax(1) != truth
    test = binomtest(int((~wrong).sum()), len(checks))
    low, high = test.proportion_ci()
    return AccuracyEstimate(
        float(test.statistic),
        float(low),
        float(high),
        checked=len(checks),
        missed=sorted(chips.listed[at].path for at in working[checks[wrong]]),
        unchecked_classes=[name for number, name in enumerate(chips.classes) if number not in truth],
    )


def ends_when_left_out(links: Links, checks: Indices) -> Array:
    """Where a walk from each of these labelled chips would end, if that chip alone had no label.

    Such a walk either ends elsewhere or comes back and starts afresh, so one solve for the chance of coming
    back stands in for spreading every class again.
    """
    pool, weights = ~links.labelled, links.weights
    degrees = weights.sum(1) * (1 + giving_up(links.labelled))
    returning = np.zeros(len(checks))
    if pool.any():
        scaling = sparse.diags_array(degrees[pool] ** -0.5)
        system = sparse.eye_array(pool.sum()) - scaling @ weights[pool][:, pool] @ scaling
        into_pool = weights[checks][:, pool] @ scaling
        for at in range(len(checks)):
            first_steps = into_pool[[at]].toarray()[0]
            # The error of this product is the square of the solver's, so a rough solve is enough.
            returning[at] = first_steps @ cg(system, first_steps, rtol=1e-3)[0]
    elsewhere = weights[checks] @ links.ends - returning[:, None] * links.firm[checks]
    return np.asarray(elsewhere.clip(0) / (degrees[checks] - returning)[:, None])
