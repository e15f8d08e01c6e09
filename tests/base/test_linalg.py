import numpy as np
import pytest
from scipy.linalg import solve_continuous_lyapunov, solve_discrete_lyapunov

from lstdq.base.linalg import cayley, lyapunov, recur, stable


@pytest.mark.parametrize("T", [1, 2, 3, 100, 341, 342, 2049])
@pytest.mark.parametrize("varying", [False, True])
def test_recur_is_the_loop(T, varying):
    rng = np.random.default_rng(T)
    A, drive = 0.3 * rng.normal(size=(T, 3, 3)), rng.normal(size=(T, 3))
    x = drive.copy()
    for t in range(1, T):
        x[t] += A[t if varying else 0] @ x[t - 1]
    np.testing.assert_allclose(recur(A if varying else A[0], drive), x, atol=1e-11)


def test_stable_agrees_with_the_eigenvalues():
    A = np.random.default_rng(0).normal(size=(400, 4, 4))
    radius = np.random.default_rng(1).choice([0.1, 0.99999, 1.00001, 30], 400)
    A *= (radius / np.abs(np.linalg.eigvals(A)).max(axis=1))[:, None, None]
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(stable(A), radius < 1)


def test_lyapunov_agrees_with_scipy(error):
    A, C = 0.3 * np.random.default_rng(0).normal(size=(5, 5)), np.eye(5)
    assert error(lyapunov(A, C), solve_discrete_lyapunov(A.T, C)) < 1e-12
    assert lyapunov(np.eye(5), C) is None
    D, E = cayley(A - np.eye(5))
    assert error(lyapunov(D, E.T @ E), solve_continuous_lyapunov(A.T - np.eye(5), -C)) < 1e-12
