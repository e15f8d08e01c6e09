import control
import numpy as np
import pytest

import lstdq
import systems


@pytest.fixture(scope="module")
def plant():
    return systems.batch_reactor()


@pytest.fixture(scope="module")
def result(plant, record):
    return lstdq.fit(record(plant, 50), 1, 1)


def test_three_ways_to_close_the_loop(plant, result):
    controller, t, start = result.controller(), 0.1 * np.arange(30), np.ones(4)
    assert (controller.dt, controller.output_labels) == (0.1, ["u[0]", "u[1]"])
    loop = plant.A - plant.B @ systems.optimal(plant).K
    expected = np.array([np.linalg.matrix_power(loop, i) @ start for i in range(30)]).T
    for closed in (
        control.feedback(plant.system, controller),
        control.interconnect(
            [control.ss(plant.system, name="plant"), result.controller("law")],
            connections=[["plant.u", "-law.u"], ["law.x", "plant.x"]],
            inplist="plant.u",
            outlist="plant.x",
        ),
        control.create_statefbk_iosystem(plant.system, result.K)[1],
    ):
        states = control.input_output_response(closed, t, 0, start).states
        np.testing.assert_allclose(states, expected, atol=1e-9)


def test_under_sensor_noise_the_controller_filters(record):
    plant = systems.double_integrator(process_noise=0.1, sensor_noise=0.4)
    data = record(plant, 20_000)
    found = systems.compare(plant, lstdq.fit(data, 1, 1))
    biased = systems.loop_cost(plant, lstdq.fit(data, 1, 1, method="pairwise").K)
    assert found.lqg_cost <= found.controller_cost < 1.1 * found.lqg_cost < biased
    assert biased < found.measured_cost


def test_results_are_immutable(result):
    with pytest.raises(AttributeError):
        result.confidence = 1
    found = result.diagnostics
    for array in (result.K, result.P, result.G, result.W, *result.operating_point, found.poles):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_names_stay_text(record):
    plant = systems.double_integrator(process_noise=0.1)
    data = record(plant, 200).labelled(state_names=["<script>", "a.b\x1b[2J"], action_names="$\\x$")
    result = lstdq.fit(data, 1, 1)
    for shown in (result, systems.compare(plant, result)):
        assert "&lt;script&gt;" in shown._repr_html_()
        assert "<script>" not in shown._repr_html_()
        assert "\x1b" not in str(shown)
    systems.plots.matrices(systems.compare(plant, result)).figure.canvas.draw()
    assert result.controller().input_labels[1].startswith("a_b")


def test_the_report_has_every_finding(record):
    text = str(lstdq.fit(record(systems.krauth(process_noise=0.1), 500), 1, 1))
    for label in ("standard errors", "confidence", "additive", "excitation", "Bellman", "poles"):
        assert label in text
