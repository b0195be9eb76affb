"""The pose-tolerant matcher: short codes of clutter-suppressed chips, whose dot products are correlations.

A query is coded at every small shift, and a template at every small turn, plain and mirrored. Each code has
a part for the shadow, then a part for the pattern of bright returns, with the coarse components first.
"""

import math
from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from sarlearn._runtime.kernels import best_products, dot_rows, in_parts, places_of_largest
from sarlearn.parameters import TemplateParameters
from sarlearn.preprocessing.blurring import blur
from sarlearn.preprocessing.clutter import SIDE, merge_bands
from sarlearn.preprocessing.transforms import move_at_random, moved_grid, sample_at
from sarlearn.representations.protocol import Index, Matches, Representation

_TIE_BREAK = 1e-20
"""A blank chip matches every template at 0, and must still get one answer on every device."""
# Sizes of the pieces of work, which keep it in the cache and change no result.
_CHIPS_AT_ONCE, _QUERIES_AT_ONCE, _TEMPLATES_AT_ONCE, _COARSE_AT_ONCE = 64, 32, 128, 4096


class TemplateMatcher(Representation):
    scaling = "rank"
    thread_safe = True
    shadow_basis: Tensor
    detail_basis: Tensor

    def __init__(self, parameters: TemplateParameters) -> None:
        super().__init__()
        self.values, self.roles = parameters, {}
        self.windows = parameters.shadow_window, parameters.detail_window
        self.shifts = _shifts(parameters)
        self.turns = range(-parameters.largest_turn, parameters.largest_turn + 1, parameters.turn_step)
        for name, window, length in zip(("shadow", "detail"), self.windows, parameters.lengths, strict=True):
            self.register_buffer(f"{name}_basis", torch.zeros(window[2] ** 2, length))

    def fit(self, chips: Tensor) -> None:
        """Take the principal components of these chips in random poses, whitened a little so that detail counts."""
        # Bare clutter keeps far less brightness than targets do, and so has little say.
        brightness = torch.cat([part.relu().flatten(1).sum(1).cpu() for part in chips.split(1024)]) + 1
        chances = (brightness / (self.values.faint_share * brightness.quantile(0.9))).clamp(max=1) ** 6
        sample = chips[torch.multinomial(chances, self.values.basis_chips, replacement=True)]
        shift = self.values.shift / SIDE
        posed = torch.cat([move_at_random(self._layers(part), 20, shift, "zeros") for part in sample.split(64)])
        bases = (self.shadow_basis, self.detail_basis)
        for basis, part, whitening in zip(bases, self._parts(posed), self.values.whitening, strict=True):
            length = basis.shape[1]
            _, strengths, axes = torch.svd_lowrank(functional.normalize(part[:, 0]), length + 24, niter=2)
            basis.copy_((axes * (strengths + 1e-3 * strengths[0] + 1e-9) ** -whitening)[:, :length])

    def forward(self, chips: Tensor) -> Tensor:
        return self._codes(*self._parts(self._layers(chips)))[:, 0]

    def queries(self, chips: Tensor) -> Tensor:
        """[chips, shifts, code]."""
        return in_parts(
            _QUERIES_AT_ONCE, lambda layers: self._codes(*self._parts(layers, self.shifts)), self._layers(chips)
        )

    def templates(self, chips: Tensor) -> Tensor:
        """[chips, turns, code], in half precision."""
        angles, mirrors = chips.new_tensor([(math.radians(turn), side) for turn in self.turns for side in (1, -1)]).T
        # A shadow falls away from the radar, whichever way its target faces.
        unshifted = chips.new_zeros(len(angles), 2)
        grids = [moved_grid(SIDE, turns, unshifted, mirrors) for turns in (torch.zeros_like(angles), angles)]
        # Only the compared samples are turned. The grids' x and y are cut as the layers of a chip are.
        x, y = map(self._parts, torch.stack(grids, 1).unbind(-1))
        places = [torch.stack(pair, -1).transpose(0, 1) for pair in zip(x, y, strict=True)]

        def code(part: Tensor) -> Tensor:
            # All chips of a part are channels of one image, so that they share a sampling grid.
            layers = zip(self._layers(part).unbind(1), places, strict=True)
            return self._codes(*(sample_at(layer[None], at, "zeros")[0] for layer, at in layers)).half()

        return torch.cat([code(part) for part in chips.split(_CHIPS_AT_ONCE)])

    def loosened(self, queries: Tensor) -> Tensor:
        """A shadow tells classes apart only roughly, and changes with the depression far more than its target does."""
        usual, loose = self.values.shadow_weight, self.values.shadow_weight * self.values.loose_shadow
        shadows, details = queries.split(list(self.values.lengths), -1)
        return torch.cat([shadows * self.values.loose_shadow, details * ((1 - loose) / (1 - usual))], -1)

    def similarities(self, queries: Tensor, templates: Tensor) -> Tensor:
        """On bright returns alone, since shadows differ too much between domains, and at nearly the same pose."""
        start = self.values.lengths[0]
        too_far = 2 * sum(turn > self.values.vote_turn for turn in self.turns)  # At each end, plain and mirrored.
        templates = templates[:, too_far : templates.shape[1] - too_far]
        detail = queries[..., start:].contiguous()
        blocks = [
            dot_rows(detail, block.flatten(0, 1).float()).amax(1).unflatten(1, block.shape[:2]).amax(2)
            for block in templates[..., start:].split(_TEMPLATES_AT_ONCE)
        ]
        return torch.cat(blocks, 1) / (1 - self.values.shadow_weight)

    def keys(self, templates: Tensor) -> tuple[Tensor, Tensor]:
        coarse = templates[..., : self.values.coarse_length]
        return coarse[:, coarse.shape[1] // 4 * 2], coarse  # The middle turn, unmirrored.

    def index(self, templates: Tensor, count: int, thorough: bool = False) -> Index:
        candidates = self.values.graph_candidates if thorough else self.values.candidates
        return PoseIndex(templates, count, candidates, self.values)

    def _layers(self, chips: Tensor) -> Tensor:
        """[chips, 2, side, side]: the shadow, and the bright returns with their local contrast normalised.

        A simulator gets the places of scatterers right far more often than their strengths.
        """
        chips = merge_bands(chips)[:, None]
        values, bright = self.values, chips.relu()
        detail = bright.sub(blur(bright, values.contrast_blur), alpha=values.contrast_share)
        gain = blur(detail.square(), values.contrast_blur).add_(values.contrast_floor**2).rsqrt_()
        return torch.cat([bright - chips, gain * detail], 1)

    def _parts(self, layers: Tensor, shifts: Sequence[tuple[int, int]] = ((0, 0),)) -> list[Tensor]:
        """The compared samples of each layer, as [chips, shifts, samples]."""
        parts = []
        for layer, (top, left, side, stride) in zip(layers.unbind(1), self.windows, strict=True):
            reach = side * stride
            corners = ((top + down, left + across) for down, across in shifts)
            squares = [
                layer[:, row : row + reach : stride, column : column + reach : stride] for row, column in corners
            ]
            parts.append(torch.stack(squares, 1).flatten(2))
        return parts

    def _codes(self, shadows: Tensor, details: Tensor) -> Tensor:
        """One code, in which each part has its share of the length."""
        share = self.values.shadow_weight
        parts = (dot_rows(shadows, self.shadow_basis.T), share), (dot_rows(details, self.detail_basis.T), 1 - share)
        return torch.cat([functional.normalize(part, dim=2, eps=1e-6) * weight**0.5 for part, weight in parts], 2)


def _shifts(parameters: TemplateParameters) -> list[tuple[int, int]]:
    """Down and across, the smallest first. Centring errs more in range, so down goes before across."""
    steps = range(-parameters.shift, parameters.shift + 1)
    return sorted(product(steps, steps), key=lambda shift: (math.hypot(*shift), abs(shift[1])))[: parameters.shifts]


def correlate(queries: Tensor, templates: Tensor, shadow_length: int) -> Tensor:
    """The best correlation over all poses, of each query with all templates or with a set of its own.

    The shadow and the bright returns share a turn, but each takes its own best shift.
    """
    poses = templates.flatten(-3, -2)
    shadow = best_products(queries[..., :shadow_length], poses[..., :shadow_length])
    detail = best_products(queries[..., shadow_length:], poses[..., shadow_length:])
    return torch.unflatten(shadow + detail, 1, (-1, templates.shape[-2])).amax(2)


class PoseIndex(Index):
    """Picks candidates and their likely turns by the coarse part of the codes, and matches only those in full."""

    coarse: Tensor

    def __init__(self, templates: Tensor, count: int, candidates: int, parameters: TemplateParameters) -> None:
        super().__init__(templates, count)
        self.candidates, self.values = candidates, parameters
        coarse = functional.normalize(templates[..., : parameters.coarse_length].float(), dim=2)
        self.register_buffer("coarse", coarse, persistent=False)

    def forward(self, queries: Tensor) -> Matches:
        # The mean code at the smallest shifts forgives a small error in centring.
        codes = queries[:, :9, : self.values.coarse_length].mean(1)
        poses = in_parts(_CHIPS_AT_ONCE, self._likely_poses, codes)
        candidates = poses[..., 0] // self.coarse.shape[1]
        similarities = in_parts(_QUERIES_AT_ONCE, self._match, queries, poses).sub_(_TIE_BREAK * candidates)
        order = self.handicapped(similarities, candidates).topk(self.count).indices
        return similarities.gather(1, order), candidates.gather(1, order)

    def _likely_poses(self, codes: Tensor) -> Tensor:
        """[queries, code] -> [queries, candidates, turns], as indices among all turns of all templates."""
        places, correlations = [], []
        for start in range(0, len(self.coarse), _COARSE_AT_ONCE):
            block = slice(start, start + _COARSE_AT_ONCE)
            kept, by_turn = self._best(dot_rows(self.coarse[block], codes), block)
            places.append(start + kept)
            correlations.append(by_turn)
        if len(places) > 1:
            finalists = torch.cat(places, 1)
            kept, by_turn = self._best(torch.cat(correlations, 1).permute(1, 2, 0), finalists)
            kept = finalists.gather(1, kept)
        return kept[..., None] * self.coarse.shape[1] + by_turn.topk(self.values.candidate_turns, sorted=False).indices

    def _best(self, rough: Tensor, which: Tensor | slice) -> tuple[Tensor, Tensor]:
        """[templates, turns, queries] -> each query's best templates, and their rows as [queries, kept, turns]."""
        best = rough.amax(1).T.contiguous().sub_(_TIE_BREAK * torch.arange(len(rough), device=rough.device))
        kept = places_of_largest(self.handicapped(best, which), min(self.candidates, len(rough)))
        return kept, rough.permute(2, 0, 1).gather(1, kept[..., None].expand(-1, -1, rough.shape[1]))

    def _match(self, queries: Tensor, poses: Tensor) -> Tensor:
        # Gathered with the queries innermost, which is the layout that `best_products` reads.
        chosen = functional.embedding(poses.permute(1, 2, 0), self.templates.flatten(0, 1))
        return correlate(queries, chosen.permute(2, 0, 1, 3), self.values.lengths[0])
