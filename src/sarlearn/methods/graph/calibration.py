"""Making confidence mean something, with no test labels."""

import numpy as np
import torch
from torch.nn import functional

from sarlearn.methods.graph.labelling import ChipGraph
from sarlearn.methods.graph.links import Links
from sarlearn.methods.graph.pseudo_labels import PseudoLabels
from sarlearn.methods.graph.spreading import Array
from sarlearn.model.template_judge import usual_match, weigh

UNCHECKED_DOUBT = 0.15
"""Held back when nothing at all is known of the domain that the model will work in."""
_LEAST_SOURCE_DOUBT = 0.03
_FOLDS = 5
_LOWEST_TEMPERATURE = 0.75
_PRIOR_WEIGHT = 3.0
"""A few unlucky labels should not take the temperature far from its lowest."""


def source_doubt(graph: ChipGraph) -> float:
    """The share of chips that source labels alone may have named wrongly."""
    disagreement = graph.source_disagreement()
    # Two halves that err independently disagree about twice as often as either is wrong.
    return UNCHECKED_DOUBT if disagreement is None else max(_LEAST_SOURCE_DOUBT, disagreement / 2)


def held_out_temperature(graph: ChipGraph, firm: Array) -> float:
    """How far to soften the logits, from how well each label is predicted when it is hidden from the graph."""
    labels, checks = firm.argmax(1), Links(*graph.links, firm).replaceable(graph.voter_labels)
    if not len(checks) or graph.scores.shape[1] == 0:
        return 1.0
    checks = checks[np.argsort(labels[checks], kind="stable")]
    # With no pool a label reaches nothing, and a chip is never its own neighbour: one pass leaves each out.
    has_pool = not firm.any(1).all()
    folds = [checks[start::_FOLDS] for start in range(min(_FOLDS, len(checks)))] if has_pool else [checks]
    logits = []
    for fold in folds:
        others = firm.copy()
        others[fold] *= not has_pool
        votes = PseudoLabels.from_support(graph.support(others), graph.scores.device).votes
        logits.append(weigh(graph.scores[fold], graph.neighbours[fold], votes, usual_match(graph.scores))[0].cpu())
    truth = torch.from_numpy(labels[np.concatenate(folds)])
    temperatures: list[float] = (_LOWEST_TEMPERATURE * torch.logspace(0, 2, 41)).tolist()
    return min(
        temperatures,
        key=lambda t: (
            functional.cross_entropy(torch.cat(logits) / t, truth, reduction="sum").item()
            + _PRIOR_WEIGHT * float(np.log(t))
        ),
    )
