"""The links between the working domain's chips, with their labels, and what each label's neighbours say of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import cg

from sarlearn.methods.graph.labelling import with_source
from sarlearn.methods.graph.spreading import Array, Indices, giving_up, spread_labels, walk_links


@dataclass(frozen=True)
class Links:
    """A row for each chip that is not from the source."""

    scores: Array
    neighbours: Indices
    firm: Array
    """One-hot for a labelled chip, with a last column for `unknown`, and zeros for the pool."""

    @property
    def labelled(self) -> NDArray[np.bool_]:
        return np.asarray(self.firm.any(1))

    @cached_property
    def weights(self) -> sparse.csr_array:
        return walk_links(self.scores, self.neighbours)

    @cached_property
    def ends(self) -> Array:
        """The chance that a walk from each chip ends at a label of each class."""
        return spread_labels(self.scores, self.neighbours, self.firm)

    def replaceable(self, source_labels: Indices) -> Indices:
        """The labelled chips whose class has another example, and so can be named without them."""
        known = self.firm[:, :-1]
        examples = known.sum(0) + np.bincount(source_labels, minlength=known.shape[1])
        return np.flatnonzero(known[:, examples > 1].any(1))

    def support_when_left_out(self, checks: Indices, from_source: Array, source_labels: Indices) -> Array:
        """Each of these labelled chips' support for each class, if it alone had no label."""
        ends = self.ends.copy()
        ends[checks] = self.ends_when_left_out(checks)
        return with_source(ends, from_source, self.firm, source_labels)[checks]

    def ends_when_left_out(self, checks: Indices) -> Array:
        """Where a walk from each of these labelled chips would end, if that chip alone had no label.

        Such a walk either ends elsewhere or comes back and starts afresh, so one solve for the chance of coming
        back stands in for spreading every class again.
        """
        pool, weights = ~self.labelled, self.weights
        degrees = weights.sum(1) * (1 + giving_up(self.labelled))
        returning = np.zeros(len(checks))
        if pool.any():
            scaling = sparse.diags_array(degrees[pool] ** -0.5)
            system = sparse.eye_array(pool.sum()) - scaling @ weights[pool][:, pool] @ scaling
            into_pool = weights[checks][:, pool] @ scaling
            for at in range(len(checks)):
                first_steps = into_pool[[at]].toarray()[0]
                # The error of this product is the square of the solver's, so a rough solve is enough.
                returning[at] = first_steps @ cg(system, first_steps, rtol=1e-3)[0]
        elsewhere = weights[checks] @ self.ends - returning[:, None] * self.firm[checks]
        return np.asarray(elsewhere.clip(0) / (degrees[checks] - returning)[:, None])
