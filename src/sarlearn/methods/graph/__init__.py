"""The default method: spread labels along chains of neighbouring poses, then teach a network and keep templates."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from sarlearn.errors import SarlearnError
from sarlearn.methods.graph.calibration import UNCHECKED_DOUBT, held_out_temperature, source_doubt
from sarlearn.methods.graph.labelling import ChipGraph, balanced_choice
from sarlearn.methods.graph.pseudo_labels import PseudoLabels
from sarlearn.methods.graph.shares import read_shares
from sarlearn.model.judges import Judge, in_batches
from sarlearn.model.template_judge import TemplateJudge, usual_match, weigh
from sarlearn.networks import Network
from sarlearn.settings import GraphSettings
from sarlearn.similarity.neighbours import without_self
from sarlearn.similarity.poses import PoseCoder
from sarlearn.training.losses import classification_loss
from sarlearn.training.method import Method, Stage
from sarlearn.training.task import Labelled, Task

_MOST_TEMPLATES = 2048
_CHIPS_FOR_THE_THRESHOLD = 1000
_TOO_CLOSE = 0.025
"""Chips of one pass are more alike than later chips will be, so the threshold skips this share of a class."""
_SOURCE_SHARE = 0.5
"""Of each class's training chips, where the working domain has as many."""
_SMOOTHING = 0.1


class Graph(Method[GraphSettings]):
    def __init__(self, task: Task, network: Network, settings: GraphSettings, note: Callable[[str], None]) -> None:
        super().__init__(task, network, settings, note)
        if settings.scaling != "rank":
            raise SarlearnError("graph works on chips whose ground is suppressed. Leave scaling at rank.")
        classes = len(task.classes)
        shares = None if settings.class_shares is None else read_shares(settings.class_shares, task.classes)
        self.images = task.all_images()
        # With no chip of the working domain, the source stands in for it.
        self.unchecked = not len(task.labeled) + len(task.pool)
        self.sources = 0 if self.unchecked else len(task.source)
        source = Labelled(task.source.images[: self.sources], task.source.labels[: self.sources])
        labels = task.known.labels[self.sources :].tolist() + [classes] * len(task.outliers)
        self.firm = np.vstack([np.eye(classes + 1)[labels], np.zeros((len(task.pool), classes + 1))])

        self.coder = PoseCoder().fit(self.images)
        self.graph = ChipGraph(self.images[self.sources :], source, classes, self.coder)
        spread = PseudoLabels.from_support(self.graph.support(self.firm, shares), task.device)
        self.labels = PseudoLabels.firm(source.labels, classes).followed_by(spread)
        self.in_source = torch.arange(len(self.images), device=task.device) < self.sources
        self.in_pool = torch.arange(len(self.images), device=task.device) >= len(self.images) - len(task.pool)
        self.targets = self.labels.probabilities * (1 - _SMOOTHING) + _SMOOTHING / classes
        self.chances = self._drawing_chances()
        self.bank = self._choose_templates()

    def begin_epoch(self, stage: Stage) -> dict[str, float]:
        draws = torch.multinomial(self.chances, self.labelled_batches.order.numel(), replacement=True)
        self.labelled_batches.deal(draws.to(self.task.device))
        return {"accepted": int(self.labels.accepted[self.in_pool].sum())}

    def losses(self, stage: Stage) -> dict[str, Tensor]:
        chosen = self.labelled_batches.next()
        logits = self.run(self.augment(self.images[chosen]))[1]
        return {"classification": classification_loss(logits, self.targets[chosen])}

    def finish(self) -> tuple[Judge, Tensor]:
        graph = self.graph
        from_source, from_graph = (
            self.bank[self.bank < self.sources],
            self.bank[self.bank >= self.sources] - self.sources,
        )
        templates, usual = graph.templates[from_graph], usual_match(graph.scores)[from_graph]
        if len(from_source):
            templates = torch.cat([self.coder.templates(self.images[from_source]), templates])
            usual = torch.cat([usual.new_full(from_source.shape, float(np.median(graph.similarity.max(1)))), usual])
        judge = TemplateJudge(self.result, self.coder, templates, self.labels.votes[self.bank], usual).eval()
        judge.temperature.fill_(held_out_temperature(graph, self.firm))
        if self.unchecked:
            judge.doubt.fill_(UNCHECKED_DOUBT)
        elif self.sources:
            judge.doubt.fill_(source_doubt(graph) / (1 + len(self.task.labeled) / len(self.task.classes)))
        return judge, self._known_scores(judge)

    @staticmethod
    def blank_judge(network: Network, weights: Mapping[str, Tensor]) -> Judge:
        return TemplateJudge.shaped_like(network, weights)

    def evidence(self) -> dict[str, Tensor]:
        accepted = self.labels.accepted[self.in_pool]
        if len(accepted) and not accepted.any():
            self.note("No pseudo-label was accepted: no chip of the pool is linked to a known class.")
        return {
            "pseudo_labels": self.labels.probabilities[self.in_pool],
            "belonging": self.labels.belonging[self.in_pool],
            "set_aside": ~accepted,
            "neighbours": (self.graph.neighbours + self.sources).int(),
            "from_source": torch.from_numpy(self.graph.from_source).float(),
            "neighbour_scores": self.graph.scores,
        }

    def _drawing_chances(self) -> Tensor:
        """Each class is drawn equally often, whatever its share of the pool."""
        weights, classes = self.labels.weights.cpu(), self.labels.probabilities.argmax(1).cpu()
        in_source = self.in_source.cpu()
        source, working = (torch.bincount(classes, weights * part)[classes] for part in (in_source, ~in_source))
        # A large source would drown the working domain's chips, and a small one would be drowned.
        weights = torch.where(in_source & (working > 0), _SOURCE_SHARE * working.clamp(min=10) / source, weights)
        return weights / torch.bincount(classes, weights)[classes].clamp(min=1e-9)

    def _choose_templates(self) -> Tensor:
        classes = len(self.task.classes)
        # Set-aside chips count as several groups, since they may hold several kinds of thing.
        strangers = 2 * classes + torch.arange(len(self.images), device=self.task.device) % max(1, classes // 2)
        groups = torch.where(
            self.labels.accepted, self.labels.probabilities.argmax(1) + classes * self.in_source, strangers
        )
        return balanced_choice(groups, _MOST_TEMPLATES, first=~(self.in_source | self.in_pool))

    def _known_scores(self, judge: TemplateJudge) -> Tensor:
        """The unknown scores of accepted chips, each judged without itself and its very nearest templates."""
        accepted = self.labels.accepted & ~self.in_source
        chips = (accepted if accepted.any() else self.in_source).nonzero()[:, 0]
        chips = chips[torch.randperm(len(chips), device=chips.device)[:_CHIPS_FOR_THE_THRESHOLD]]
        own = torch.full_like(accepted, -1, dtype=torch.long)
        own[self.bank] = torch.arange(len(self.bank), device=own.device)
        matches = in_batches(lambda batch: judge.index(judge.coder.queries(batch)), self.images[chips])
        scores, indices = without_self(matches[0], matches[1], own[chips])
        skip = min(int(_TOO_CLOSE * accepted[self.bank].sum() / len(self.task.classes)), scores.shape[1] // 4)
        return weigh(scores[:, skip:], indices[:, skip:], judge.votes, judge.usual)[1]
