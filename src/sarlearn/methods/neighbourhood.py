"""Matching the training chips with each other and with the source, to make their k-NN graph."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from sarlearn._runtime.batching import in_batches, map_batches
from sarlearn._runtime.shortlists import shortlists
from sarlearn.graph.edges import Array, Indices
from sarlearn.graph.knn import KnnGraph
from sarlearn.graph.pseudo_labels import PseudoLabels, rarity
from sarlearn.graph.source_votes import source_scores
from sarlearn.graph.weighing import HeldOut
from sarlearn.model.heads import neighbour_vote
from sarlearn.parameters import HeadParameters, Parameters
from sarlearn.representations import Representation
from sarlearn.representations.protocol import without_self
from sarlearn.training.task import Task, balanced_choice

_CELLS_IN_A_SHORTLIST = 20
"""Each cell builds an index, so they are as large as finds the same neighbours."""


class Neighbourhood:
    """The slow part of propagation. No label of the working domain enters it, so it serves while labels come in."""

    source_matches: tuple[Array, Indices] | None = None
    """The similarities [nodes, voters] with a sample of the source, and its labels."""

    def __init__(
        self, task: Task, representation: Representation, images: Tensor, sources: int, parameters: Parameters
    ) -> None:
        """The first rows of `images` are the `sources`, which vote. The rest are the graph's nodes."""
        self.representation, self.parameters = representation, parameters
        nodes, source_labels = images[sources:], task.source.labels[:sources]
        voters = balanced_choice(source_labels, parameters.graph.voters)
        voter_templates = self.templates(images[voters]) if sources else None
        self._node_templates = self.templates(nodes)
        similarities, neighbours, *votes = self._match(nodes, voter_templates)
        similarities, neighbours = without_self(similarities, neighbours, torch.arange(len(nodes)))
        self.graph = KnnGraph.of(
            similarities.double().numpy(),
            neighbours.numpy(),
            task.all_labels()[sources:],
            np.zeros((len(nodes), len(task.classes))),
            source_labels.cpu().numpy(),
            parameters.graph,
        )
        self.hubness: Array = np.pad(similarities[:, :3].mean(1).nan_to_num(0.5).numpy(), (sources, 0))
        if sources:
            self.source_matches = votes[0].numpy(), source_labels[voters].cpu().numpy()
            self.graph = replace(self.graph, source_scores=source_scores(self.graph, *self.source_matches))
            # In a small pool no chip has a close neighbour, which must not give it an edge over the source.
            self.hubness = self.hubness.clip(np.median(self.source_matches[0].max(1)))

    def _match(self, nodes: Tensor, voters: Tensor | None) -> list[Tensor]:
        """Each node's best similarities among the nodes, their rows, and its similarities with any voters."""
        representation, templates, values = self.representation, self._node_templates, self.parameters.graph

        def match_group(group: tuple[Tensor, Tensor | slice]) -> list[Tensor]:
            rows, shortlist = group
            index = representation.index(templates[shortlist], values.neighbours, thorough=True)

            def match(batch: Tensor) -> tuple[Tensor, ...]:
                queries = representation.queries(batch)
                votes = [] if voters is None else [representation.similarities(queries, voters)]
                # With the shadow at its full weight, more runs of poses join another class.
                return *index(representation.loosened(queries)), *votes

            own = nodes if len(rows) == len(nodes) else nodes[rows]
            similarities, places, *votes = (part.cpu() for part in in_batches(match, own, representation.thread_safe))
            return [rows, similarities, torch.arange(len(nodes))[shortlist][places], *votes]

        groups = shortlists(
            *representation.keys(templates), values.shortlist, max(1, values.shortlist // _CELLS_IN_A_SHORTLIST)
        )
        parts = map_batches(match_group, groups, representation.thread_safe and nodes.is_cpu)
        rows, *matches = map(torch.cat, zip(*parts, strict=True))
        return [each[rows.argsort()] for each in matches]

    def labelled(self, labels: Indices, classes: int) -> KnnGraph:
        """The graph with other labels on its nodes. The source's classes come first."""
        votes = self.graph.source_scores
        return replace(self.graph, labels=labels, source_scores=np.pad(votes, ((0, 0), (0, classes - votes.shape[1]))))

    def templates(self, images: Tensor) -> Tensor:
        return in_batches(
            lambda batch: (self.representation.templates(batch),), images, self.representation.thread_safe
        )[0]

    def bank(self, images: Tensor, rows: Indices) -> Tensor:
        """The templates of these sorted rows of `images`. The nodes' are at hand, and are let go of here."""
        sources = len(self.graph.source_labels)
        nodes, others = self._node_templates[rows[rows >= sources] - sources], rows[rows < sources]
        del self._node_templates
        return torch.cat([self.templates(images[others]), nodes]) if len(others) else nodes

    def held_out(self, graph: KnnGraph) -> tuple[HeldOut, float]:
        """The vote of each label's neighbours when it is held out, and the temperature that calibrates it."""
        values, sources = self.parameters.head, len(graph.source_labels)
        logits = np.zeros((len(graph.checks), graph.source_scores.shape[1]))
        if graph.similarities[graph.checks].size:
            votes = PseudoLabels.from_scores(graph.held_out[:, 1:], graph.parameters).class_votes
            everywhere = PseudoLabels.from_scores(graph.class_scores(), graph.parameters).class_votes
            votes += rarity(everywhere, values.rarity_power)
            parts = graph.similarities[graph.checks], votes, self.hubness[sources:][graph.neighbours[graph.checks]]
            similarities, log_weights, hubness = (torch.tensor(part, dtype=torch.float32) for part in parts)
            logits = neighbour_vote(similarities, log_weights, hubness, values).double().numpy()
        held_out = HeldOut(graph.checks + sources, logits, graph.labels[graph.checks])
        usual = _usual_temperature(graph, values)
        if not logits.any():
            return held_out, usual
        temperatures = (usual * np.logspace(-1, 2, 61)).clip(values.lowest_temperature)
        scale = held_out.best_scale(1 / temperatures, values.temperature_prior * np.abs(np.log(temperatures / usual)))
        return held_out.scaled(scale), 1 / scale


def _usual_temperature(graph: KnnGraph, values: HeadParameters) -> float:
    """The fewer examples a class has, the less its best match says. A few labels hardly show that themselves."""
    others = len(graph.source_labels) + (~graph.labelled).sum() / values.chips_per_example
    examples = max(1, graph.labels_per_class + others / graph.source_scores.shape[1])
    return float(max(values.unchecked_temperature / examples**values.example_power, values.lowest_temperature))
