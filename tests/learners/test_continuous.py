import control
import numpy as np
import pytest
from scipy.integrate import solve_ivp

import lstdq
import systems
from lstdq import LearningError, fit_continuous

UNSTABLE = systems.LinearPlant([[0, 1], [2, -1]], [0, 1], dt=0)


@pytest.mark.parametrize("white", [False, True])
def test_the_diesel_engine_from_forced_response(white, error):
    plant, t, rng = systems.diesel_engine(), np.linspace(0, 2, 20_001), np.random.default_rng(0)
    u = (
        rng.normal(size=(2, len(t)))
        if white
        else np.sin(rng.uniform(-500, 500, (2, 50, 1)) * t).sum(1)
    )
    s = control.forced_response(plant.system, t, u).states.T
    K = control.lqr(plant.A, plant.B, plant.Q, plant.R)[0]
    assert error(fit_continuous(t, s, u.T, plant.Q, plant.R).K, K) < 1e-6
    result = fit_continuous(t, s, u.T, plant.Q, plant.R, K0=0)
    iterates = [q.K[0, 0] for q in result.iterations[:5]]
    np.testing.assert_allclose(iterates, [47.8327, 20.3866, 11.3687, 10.7552, 10.7537], rtol=1e-5)
    assert result.controller().isctime(strict=True)
    assert abs(systems.compare(plant, result).cost_gap) < 1e-8


def uneven_run(seed):
    rng = np.random.default_rng(seed)
    t = np.cumsum(rng.uniform(5e-4, 4e-3, 1000))

    def u(t):
        return np.sin(7 * t + seed) + np.sin(2 * t)

    def rate(t, s):
        return UNSTABLE.A @ s + UNSTABLE.B[:, 0] * u(t)

    return (
        t,
        solve_ivp(rate, t[[0, -1]], rng.normal(size=2), t_eval=t, rtol=1e-10, atol=1e-12).y.T,
        u(t),
    )


def test_uneven_samples_in_several_runs_with_a_gap(error):
    t, s, a = map(list, zip(uneven_run(0), uneven_run(1), strict=True))
    t[0], s[0], a[0] = (np.delete(x[0], np.s_[300:600], axis=0) for x in (t, s, a))
    result = fit_continuous(t, s, a, 1, 1, [0.1, 0])
    K, P, _ = control.lqr(UNSTABLE.A, UNSTABLE.B, np.eye(2), 1, [[0.1], [0]])
    assert max(error(result.K, K), error(result.P, P)) < 1e-4
    C = np.array([[1.0, 0]])
    K = control.lqr(UNSTABLE.A, UNSTABLE.B, np.eye(3), 1, integral_action=C)[0]
    assert error(fit_continuous(t, s, a, 1, 1, integral_action=C).K, K) < 1e-4


@pytest.mark.parametrize(
    ("noise", "tolerance"),
    [({}, 1e-6), ({"process_noise": 0.003}, 0.1), ({"sensor_noise": 0.002}, 0.1)],
)
def test_held_actions_under_feedback(noise, tolerance, error):
    plant = UNSTABLE.sampled(0.01).with_noise(**noise)
    data = lstdq.collect(plant, 40_000, [5, 2], exploration=10, rng=0)
    result = fit_continuous(0.01 * np.arange(40_000), data.states, data.actions, 1, 1)
    assert error(result.K, systems.optimal(UNSTABLE).K) < tolerance
    assert "zero-order" in str(result)


def test_refusals():
    t, s, a = uneven_run(0)
    for arguments, words in [
        ((t[::-1], s, a), "does not increase at row 1"),
        ((t[1:], s, a), "one time per row"),
        ((t, s.T, a), "transposed"),
        ((t, s, 0 * a), "is constant"),
        ((t, s, s @ [1, 2]), "no exploration"),
        ((t[:5], s[:5], a[:5]), "Too few"),
        ((t, s[:, 0], a), "fit_output_feedback"),
    ]:
        with pytest.raises(LearningError, match=words):
            fit_continuous(*arguments, 1, 1)


@pytest.mark.parametrize("noise", [1e-4, 1e-3, 1e-2, 3e-2])
def test_a_motor_with_noisy_sensors(noise, error):
    motor = systems.LinearPlant([[-10, 1], [-0.02, -2]], [0, 2], Q=[100, 1], dt=0)
    t = np.linspace(0, 20, 20_001)
    u = np.sin(np.outer([0.7, 2.3, 7, 19], t)).sum(axis=0)
    s = control.forced_response(motor.system, t, u).states.T
    for seed in range(10):
        noisy = s + noise * s.std(axis=0) * np.random.default_rng(seed).normal(size=s.shape)
        assert error(fit_continuous(t, noisy, u, motor.Q, 1).K, systems.optimal(motor).K) < 0.05


def test_dates_are_refused_with_the_conversion():
    with pytest.raises(LearningError, match="Convert times to seconds"):
        fit_continuous(np.arange(50).astype("datetime64[ms]"), np.ones(50), np.ones(50), 1, 1)
