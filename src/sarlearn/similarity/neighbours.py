"""Finding the templates that a chip matches best, in any pose."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sarlearn.similarity.poses import SHADOW_LENGTH, SHADOW_WEIGHT, nearly_unshifted

MATCHES = 32
_CANDIDATES = 96
_TURNS_OF_A_CANDIDATE = 3
_COARSE_LENGTH = 96
_TEMPLATES_IN_A_BLOCK = 128


def correlate(queries: Tensor, templates: Tensor) -> Tensor:
    """The best correlation over all poses, of each query with all templates or with a set of its own.

    The shadow and the bright returns share a turn, but each takes its own best shift.
    """
    poses = templates.flatten(-3, -2).float()
    shadow = (queries[..., :SHADOW_LENGTH] @ poses[..., :SHADOW_LENGTH].mT).amax(1)
    detail = (queries[..., SHADOW_LENGTH:] @ poses[..., SHADOW_LENGTH:].mT).amax(1)
    return torch.unflatten(shadow + detail, 1, (-1, templates.shape[-2])).amax(2)


def correlate_returns(queries: Tensor, templates: Tensor) -> Tensor:
    """The same with all templates, on bright returns alone. Shadows differ too much between domains."""
    detail = queries[..., SHADOW_LENGTH:].contiguous()
    blocks = [
        (detail @ block[..., SHADOW_LENGTH:].flatten(0, 1).float().T).amax(1).unflatten(1, block.shape[:2]).amax(2)
        for block in templates.split(_TEMPLATES_IN_A_BLOCK)
    ]
    return torch.cat(blocks, 1) / (1 - SHADOW_WEIGHT)


class TemplateIndex(nn.Module):
    """Picks candidates and their likely turns by the coarse part of the codes, and matches only those in full."""

    templates: Tensor
    coarse: Tensor

    def __init__(self, templates: Tensor) -> None:
        super().__init__()
        self.register_buffer("templates", templates)
        coarse = functional.normalize(templates[..., :_COARSE_LENGTH].float(), dim=2)
        self.register_buffer("coarse", coarse.transpose(0, 1).contiguous(), persistent=False)

    def forward(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Each query's correlations with its best matches, best first, and their indices."""
        turns, count = self.coarse.shape[:2]
        rough = (nearly_unshifted(queries[..., :_COARSE_LENGTH]) @ self.coarse.flatten(0, 1).T).unflatten(
            1, (turns, -1)
        )
        candidates = rough.amax(1).topk(min(_CANDIDATES, count), sorted=False).indices
        by_turn = rough.gather(2, candidates[:, None].expand(-1, turns, -1)).mT
        poses = candidates[..., None] * turns + by_turn.topk(_TURNS_OF_A_CANDIDATE, sorted=False).indices
        chosen = functional.embedding(poses, self.templates.flatten(0, 1))
        scores, order = correlate(queries, chosen).topk(min(MATCHES, count))
        return scores, candidates.gather(1, order)


def without_self(scores: Tensor, indices: Tensor, own: Tensor) -> tuple[Tensor, Tensor]:
    """Matches with one fewer in each row: template `own`, or else the worst."""
    scores, order = scores.masked_fill(indices == own[:, None], -torch.inf).sort(dim=1, descending=True, stable=True)
    return scores[:, :-1], indices.gather(1, order)[:, :-1]
