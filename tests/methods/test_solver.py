import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sarlearn import SarlearnError
from sarlearn.graph import solver
from sarlearn.graph.edges import symmetric_edges


def system(seed, isolated=0.0):
    """A ring whose weights span many powers of ten, as a graph's do, and a share of nodes with no edge."""
    random, nodes = np.random.default_rng(seed), np.arange(3000)[:, None]
    ring = (nodes + random.integers(1, 40, (3000, 6))) % 3000
    weights = symmetric_edges(random.random(ring.shape) ** 6, np.where(nodes < 3000 * isolated, nodes, ring), 0.05)
    return 1.001 * weights.sum(1), weights


@settings(max_examples=6)
@given(st.integers(0, 99), st.sampled_from([0, 0.8, 1]))
def test_few_iterations_give_the_exact_solution(seed, isolated):
    diagonal, weights = system(seed, isolated)
    right = diagonal[:, None] * np.random.default_rng(seed).random((3000, 2))
    exact = solver.solver(diagonal, weights)(right)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(solver, "_MOST_FACTOR_WORK", -1)
        patch.setattr(solver, "_MOST_ITERATIONS", 80)
        np.testing.assert_allclose(solver.solver(diagonal, weights)(right), exact, rtol=1e-4)


def test_one_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(solver, "_MOST_FACTOR_WORK", -1)
    monkeypatch.setattr(solver, "_MOST_ITERATIONS", 2)
    with pytest.raises(SarlearnError, match="did not converge"):
        solver.solver(*system(0))(np.ones((3000, 1)))
