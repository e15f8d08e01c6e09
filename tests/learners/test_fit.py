import subprocess
import sys
import tracemalloc

import control
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_discrete_lyapunov

import lstdq
import systems
from lstdq import LearningError, Transitions
from systems.catalogue import published

METHODS = ["textbook", "lstd", "pairwise", "denoised"]
DISCRETE = [name for name, entry in published().items() if entry["dt"]]


def mapped(data, S, order=slice(None)):
    return Transitions(data.states[order] @ S.T, data.actions[order], data.next_states[order] @ S.T)


@pytest.mark.parametrize("observed", [False, True])
@pytest.mark.parametrize("method", ["textbook", "lstd"])
def test_evaluate_is_the_lstd_equation(method, observed, record, error):
    plant, gamma = systems.krauth(process_noise=0.3), 0.9
    data, K = record(plant, 400), 0.5 * systems.optimal(plant).K
    costs = data.costs + observed * np.random.default_rng(1).normal(0, 0.1, 400)

    def features(s, a, constant):
        z = np.concatenate((s, a))
        squares = [z[i] * z[j] * (1 if i == j else 2) for i in range(5) for j in range(i, 5)]
        return np.array(squares + [constant] * (method == "lstd"))

    left = right = 0
    for s, a, s_next, c in zip(data.states, data.actions, data.next_states, costs, strict=True):
        now = features(s, a, 1)
        left = left + np.outer(now, now - gamma * features(s_next, -K @ s_next, 0))
        right = right + now * c
    data = Transitions(data.states, data.actions, data.next_states, costs=costs)
    q = lstdq.evaluate(data, K, *[] if observed else [1, 1], gamma=gamma, method=method)
    assert error(lstdq.vecs(q.G), np.linalg.solve(left, right)[:15]) < 1e-9


@pytest.mark.parametrize("spread", [0, 4])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", DISCRETE)
def test_clean_data_give_the_riccati_solution(name, method, spread, error):
    plant = getattr(systems, name)()
    n, root = plant.nstates, plant.gamma**0.5
    K, P, _ = control.dlqr(root * plant.A, root * plant.B, plant.Q, plant.R)
    G = plant.W + plant.gamma * plant.F.T @ P @ plant.F
    unit = np.logspace(-spread, spread, n)
    data = mapped(lstdq.collect(plant, 200, rng=0, episode_length=10), np.diag(unit))
    result = lstdq.fit(
        data, plant.Q / np.outer(unit, unit), plant.R, gamma=plant.gamma, method=method
    )
    units = np.append(unit, np.ones(plant.nactions))
    assert error(result.K * unit, K) < 1e-8
    assert error(result.P * np.outer(unit, unit), P) < 1e-8
    assert error(result.G * np.outer(units, units), G) < 1e-8
    digits = 1e-4 if name == "f16" else 1e-6
    np.testing.assert_allclose(result.K * unit, published()[name]["K"], atol=digits, rtol=0)


@pytest.mark.parametrize("method", METHODS)
def test_one_long_open_loop_run(method, error):
    for plant, T in ((systems.double_integrator(), 3000), (systems.batch_reactor(), 50)):
        u = np.random.default_rng(0).normal(size=(plant.nactions, T))
        data = Transitions.from_response(control.forced_response(plant.system, inputs=u))
        assert error(lstdq.fit(data, 1, 1, method=method).K, systems.optimal(plant).K) < 1e-8


@pytest.mark.parametrize("method", METHODS)
def test_the_iterates_are_hewers(method, record, error):
    plant, K = systems.double_integrator(), np.array([[0.05, 0.3]])
    result = lstdq.fit(record(plant, 50), 1, 1, K0=K, method=method)
    assert len(result.iterations) > 4
    for q in result.iterations:
        P = solve_discrete_lyapunov((plant.A - plant.B @ K).T, plant.Q + K.T @ plant.R @ K)
        K = np.linalg.solve(plant.R + plant.B.T @ P @ plant.B, plant.B.T @ P @ plant.A)
        assert error(q.K, K) < 1e-9


@pytest.mark.parametrize("n", [3, 12])
def test_dlqr_with_a_cross_term_and_a_useless_first_gain(n, error):
    plant = systems.random_plant(n, 2, radius=1.3, rng=0)
    data, N = lstdq.collect(plant, 100, rng=0, episode_length=10), np.full((n, 2), 0.1)
    K, S, E = lstdq.dlqr(data, 2, [1, 3], N, K0=0)
    true = control.dlqr(plant.A, plant.B, 2 * np.eye(n), np.diag([1, 3]), N)
    assert max(error(K, true[0]), error(S, true[1])) < 1e-9
    assert error(np.sort(abs(E)), np.sort(abs(true[2]))) < 1e-6


def test_a_stable_mode_that_no_action_moves_is_no_obstacle(error):
    plant = systems.LinearPlant([[1.2, 1], [0, 0.5]], [1, 0])
    result = lstdq.fit(lstdq.collect(plant, 30, rng=0), 1, 1)
    assert error(result.K, systems.optimal(plant).K) < 1e-9


def test_an_unstable_mode_without_weight_is_still_stabilised(error):
    plant = systems.LinearPlant(np.diag([1.2, 0.5]), [1, 1], Q=[0, 1])
    result = lstdq.fit(lstdq.collect(plant, 30, rng=0), [0, 1], 1)
    assert error(result.K, systems.optimal(plant).K) < 1e-9


@pytest.mark.parametrize("n", [6, 120])
def test_stiff_plants_take_few_steps(n, error):
    rng, m = np.random.default_rng(n), max(2, n // 4)
    V = np.linalg.qr(rng.normal(size=(n, n)))[0]
    A = V @ np.diag(np.append([1, -1], np.exp(-np.geomspace(1e-4, 5, n - 2)))) @ V.T
    plant = systems.LinearPlant(A, rng.normal(size=(n, m)) / m**0.5, Q=1e-8)
    result = lstdq.fit(lstdq.collect(plant, 30 * (n + m), rng=0), 1e-8, 1)
    assert abs(result.diagnostics.poles).max() > 0.9998
    assert error(result.K, systems.optimal(plant).K) < 1e-6
    assert len(result.iterations) < 15


def test_the_gap_of_lstd_falls_as_one_over_t_and_that_of_textbook_stalls():
    plant = systems.double_integrator(process_noise=0.5)
    table = systems.study(plant, ["lstd", "textbook"], [1000, 16_000], seeds=60, progress=False)
    gap = table.groupby(["method", "samples"]).cost_gap.median()
    assert 8 < gap["lstd", 1000] / gap["lstd", 16_000] < 32
    assert gap["textbook", 1000] / gap["textbook", 16_000] < 4


@given(st.sampled_from(["textbook", "lstd"]), st.integers(0, 2**32))
def test_invariance_to_coordinates_and_order(record, error, method, seed):
    rng, data = np.random.default_rng(seed), record(systems.krauth(process_noise=0.05), 400, seed)
    S = np.linalg.qr(rng.normal(size=(3, 3)))[0] * rng.uniform(0.1, 10, 3)
    back, options = np.linalg.inv(S), {"method": method, "confidence": 0}
    other = lstdq.fit(mapped(data, S, rng.permutation(400)), back.T @ back, 1, **options)
    assert error(other.K @ S, lstdq.fit(data, 1, 1, **options).K) < 1e-8


def test_pairwise_is_certainty_equivalence(record, error):
    data = record(systems.batch_reactor(process_noise=0.3), 300)
    z = np.column_stack((data.states, data.actions, np.ones(300)))
    F = np.linalg.lstsq(z, data.next_states, rcond=None)[0].T
    K = control.dlqr(F[:, :4], F[:, 4:6], np.eye(4), np.eye(2))[0]
    assert error(lstdq.fit(data, 1, 1, method="pairwise").K, K) < 1e-10


def test_lstd_keeps_a_good_gain_whose_value_is_noisy():
    plant = systems.random_plant(20, 5, radius=0.9, rng=1, process_noise=0.1)
    result = lstdq.fit(lstdq.collect(plant, 8000, rng=2), 1, 1, method="lstd")
    assert np.linalg.eigvalsh(result.P)[0] < 0
    assert systems.compare(plant, result).cost_gap < 0.01


def test_weights_as_people_write_them_and_arrays_left_alone(record, error):
    plant = systems.krauth()
    data, C = record(plant, 60), np.random.default_rng(0).normal(size=(1, 3)).astype(np.float32)
    Q = C.T @ C
    Q[0, 1] = np.nextafter(Q[0, 1], np.float32(9))
    arrays = [data.states.astype(np.float32), data.actions.tolist(), data.next_states.copy(), Q]
    before = [np.array(each) for each in arrays]
    result = lstdq.fit(Transitions(*arrays[:3]), Q, [[1, 0], [0, 2]])
    assert error(result.K, systems.optimal(plant, C.astype(float).T @ C, [1, 2]).K) < 1e-5
    assert all(np.array_equal(a, b) for a, b in zip(arrays, before, strict=True))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"Q": [1, -1]}, "Q is not positive semidefinite"),
        ({"Q": [[1, 2], [2, 1]]}, "Q is not positive semidefinite"),
        ({"Q": [[1, 1], [0, 1]]}, "not symmetric"),
        ({"Q": np.eye(3)}, r"must have shape \(2, 2\)"),
        ({"Q": np.nan}, "NaN"),
        ({"Q": "one"}, "real numbers"),
        ({"Q": None}, "both Q and R"),
        ({"R": 0}, "R is not positive definite"),
        ({"N": [5, 0]}, "Make N smaller"),
        ({"gamma": 0}, "0 < gamma ≤ 1"),
        ({"gamma": 1.1}, "0 < gamma ≤ 1"),
        ({"gamma": np.nan}, "0 < gamma ≤ 1"),
        ({"confidence": 95}, "confidence"),
        ({"method": "magic"}, "Choose from"),
        ({"K0": [[1], [1]]}, "Transpose"),
        ({"K0": [0.01, 0.1], "max_iterations": 2}, "did not converge"),
        ({"operating_point": 3}, "pair"),
        ({"integral_action": np.eye(2)}, "Integrate fewer"),
        ({"Q": [0, 1]}, "Give Q a weight"),
    ],
)
def test_bad_arguments(options, words, record):
    with pytest.raises(LearningError, match=words):
        lstdq.fit(record(systems.double_integrator(), 50), **{"Q": 1, "R": 1} | options)


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("method", METHODS)
def test_data_that_cannot_give_a_gain(method, noise, record):
    plant = systems.krauth(process_noise=noise)
    data = record(plant, 300)
    s, a, s_next = data.states, data.actions, data.next_states
    feedback = record(plant, 300, exploration=[1, 0])
    stuck = systems.LinearPlant(np.diag([0.5, 1.1]), [1, 0], process_noise=noise)
    needed = {"textbook": 15, "lstd": 16}.get(method, 7)
    for bad, words in [
        (data[: needed - 1], f"at least {needed} are needed"),
        (feedback, r"'u\[1\]' has no exploration"),
        (Transitions(*np.split(feedback.signals.T.round(5), [3, 5], 1)), "no exploration"),
        (Transitions(s, a * [0, 1] + 3, s_next), r"'u\[0\]' is constant"),
        (mapped(data, np.diag([1, 0, 1])), r"'x\[1\]' is constant"),
        (mapped(data, np.eye(3)[[0, 1, 0]]), r"'x\[2\]' is a linear function"),
        (mapped(data, 1e200 * np.eye(3)), "ran away"),
        (lstdq.collect(stuck, 300, rng=0, episode_length=15), "cannot be stabilised"),
        (s, "Pass Transitions"),
    ]:
        with pytest.raises(LearningError, match=words):
            lstdq.fit(bad, 1, 1, method=method)


def test_two_level_actions_need_the_default(error):
    plant, u = systems.krauth(), np.random.default_rng(0).choice([-1, 1], (2, 200))
    data = Transitions.from_response(control.forced_response(plant.system, inputs=u))
    assert error(lstdq.fit(data, 1, 1).K, systems.optimal(plant).K) < 1e-10
    noisy = Transitions(data.states, data.actions, data.next_states.round(2))
    with pytest.raises(LearningError, match="only two values"):
        lstdq.fit(noisy, 1, 1, method="lstd")


@pytest.mark.parametrize("method", METHODS)
def test_evaluate_refuses_an_unstable_policy(method, record):
    with pytest.raises(LearningError, match="Check its sign"):
        lstdq.evaluate(record(systems.double_integrator(), 50), [-0.4, -1.2], 1, 1, method=method)


@pytest.mark.parametrize("method", ["lstd", "denoised"])
def test_memory_is_a_few_copies_of_the_data(method, record):
    data = record(systems.random_plant(8, 3, rng=0, process_noise=0.1), 150_000)
    tracemalloc.start()
    lstdq.fit(data, 1, 1, method=method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.signals.nbytes


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
@pytest.mark.parametrize(("n", "size"), [(500, "GB"), (90, "2.1 GB")])
def test_moments_too_large_are_refused_under_a_memory_cap(n, size):
    code = f"""
import resource, numpy as np, lstdq
s = np.random.default_rng(0).normal(size=(600, {n}))
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, 2 * [used + 300_000_000])
try:
    lstdq.fit(lstdq.Transitions(s, s[:, :10], s), 1, 1, method="lstd")
except lstdq.LearningError as error:
    print(ascii(str(error)))"""
    said = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert f"{size} of memory" in said
    assert "Use method='denoised'" in said
