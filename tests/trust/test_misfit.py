"""Small versions of benchmarks/hostile.py, on its own logs."""

import numpy as np
import pytest

import lstdq
import systems

GOOD = [
    "Student's t noise, 3 degrees of freedom",
    "5 states off by 1,000",
    "sensors quantised to 0.25",
    "saturation at 1, logged as applied",
]
REFUSED = {
    "a state left out, open-loop runs": "fit_output_feedback",
    "delay of half a sample": "actuator delay.*fit_output_feedback",
    "delay of two samples": "actuator delay.*fit_output_feedback",
    "actions logged a row late": "shifted by a row",
    "actions logged a row early": "shifted by a row",
    "continuous forced_response, white input": "control.c2d",
    "saturation at 1, logged as commanded": "before saturation",
}


@pytest.fixture
def logs(benchmark_module):
    cases = benchmark_module("hostile").CASES

    def logs(name):
        for plant in (systems.double_integrator(), systems.batch_reactor()):
            for seed in range(3):
                y, a, gap = cases[name](
                    plant, systems.optimal(plant).K, 2000, np.random.default_rng(seed)
                )
                yield lstdq.Transitions.from_trajectory(y, a), gap

    return logs


@pytest.mark.parametrize("name", GOOD)
def test_a_good_gain(name, logs):
    assert max(gap(lstdq.fit(data, 1, 1).K) for data, gap in logs(name)) < 0.05


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_that_names_the_cause(name, logs):
    for data, _ in logs(name):
        with pytest.raises(lstdq.LearningError, match=REFUSED[name]):
            lstdq.fit(data, 1, 1)


@pytest.mark.parametrize("correlation", [0.5, 0.95])
def test_a_correlated_disturbance_gets_a_good_gain_or_a_refusal(correlation, logs):
    for data, gap in logs(f"disturbance with correlation {correlation}"):
        result = lstdq.fit(data, 1, 1, confidence=0)
        assert (
            gap(result.K) < 0.05
            if result.confidence
            else "correlated in time" in result.diagnostics.notes[-1]
        )


def test_feedback_with_memory_is_no_misfit():
    plant, rng = systems.double_integrator(process_noise=0.5), np.random.default_rng(0)
    states, actions, integral = [plant.reset(seed=0)[0]], [], 0.0
    for _ in range(3000):
        integral += states[-1][0]
        actions.append(rng.normal(0, 0.3) - states[-1] @ [0.9, 1.6] - 0.2 * integral)
        states.append(plant.step(actions[-1])[0])
    result = lstdq.fit(lstdq.Transitions.from_trajectory(states, actions), 1, 1)
    assert systems.compare(plant, result).cost_gap < 0.01
