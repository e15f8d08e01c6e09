import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lstdq import LearningError, QuadraticQ, psi, unvecs, vecs
from lstdq.base.quadratic import squares

seeds = st.integers(0, 2**32)


@given(st.integers(1, 9), seeds)
def test_psi_times_vecs_is_the_quadratic_form(k, seed):
    rng = np.random.default_rng(seed)
    z, G = rng.normal(size=(5, k)), rng.normal(size=(k, k))
    G = G + G.T
    np.testing.assert_allclose(psi(z) @ vecs(G), np.diag(z @ G @ z.T), atol=1e-11)
    np.testing.assert_array_equal(unvecs(vecs(G)), G)


def test_the_order_is_row_by_row():
    assert psi([2, 3, 5]).tolist() == [4, 12, 20, 9, 30, 25]
    assert vecs([[1, 2, 3], [2, 4, 5], [3, 5, 6]]).tolist() == [1, 2, 3, 4, 5, 6]


@given(st.integers(1, 5), st.integers(1, 5), seeds)
def test_squares_carries_psi_through_a_linear_map(n, k, seed):
    rng = np.random.default_rng(seed)
    F, z = rng.normal(size=(n, k)), rng.normal(size=k)
    np.testing.assert_allclose(vecs(squares(F)) @ psi(z), psi(F @ z), atol=1e-11)


@given(st.integers(1, 4), st.integers(1, 3), seeds)
def test_the_policy_minimises_q(n, m, seed):
    rng = np.random.default_rng(seed)
    root, s = rng.normal(size=(n + m + 3, n + m)), rng.normal(size=(6, n))
    q = QuadraticQ(root.T @ root, n)
    a = q.policy(s)
    np.testing.assert_allclose(q(s, a), np.diag(s @ q.P @ s.T), atol=1e-9)
    assert (q(s, a + 0.1 * rng.normal(size=a.shape)) > q(s, a)).all()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: vecs([[1, 2, 3]]), "square"),
        (lambda: unvecs([1, 2]), "entries"),
        (lambda: QuadraticQ(np.eye(2), 2), "larger than 2"),
        (lambda: QuadraticQ(np.diag([1, 0]), 1).K, "singular"),
        (lambda: QuadraticQ(np.eye(3), 2).policy([1, 2, 3]), "Pass 2 values"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(LearningError, match=words):
        call()
