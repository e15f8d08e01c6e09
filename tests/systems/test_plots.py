import matplotlib.pyplot as plt
import numpy as np
import pytest

import lstdq
import systems


@pytest.fixture(scope="module")
def found():
    plant = systems.double_integrator(process_noise=0.1)
    return systems.compare(plant, lstdq.learn(plant, 1, 1, rng=0))


def test_every_plot_draws_on_the_axes_given_and_never_shows(found, monkeypatch):
    monkeypatch.setattr(plt, "show", pytest.fail)
    drawings = [
        (draw, found)
        for draw in (systems.plots.poles, systems.plots.response, systems.plots.matrices)
    ]
    drawings += [
        (draw, found.result)
        for draw in (lstdq.Result.plot, lstdq.plots.poles, lstdq.plots.bellman_residuals)
    ]
    figure, grid = plt.subplots(len(drawings))
    for (draw, subject), ax in zip(drawings, grid, strict=True):
        assert draw(subject, ax=ax) is ax
        assert ax.has_data()
    assert plt.get_fignums() == [figure.number]


def test_wrong_arguments_are_refused(found):
    table = systems.study(found.plant, "denoised", 50, seeds=2, progress=False)
    for call in (
        lambda: systems.plots.poles(found.result),
        lambda: lstdq.plots.poles(found),
        lambda: systems.plot_study(table[:0]),
        lambda: systems.plot_study(table, (25, 75)),
    ):
        with pytest.raises(lstdq.LearningError):
            call()


def test_the_convergence_ends_at_the_gain_error(found):
    errors = found.plot().lines[0].get_ydata()
    assert len(errors) == len(found.result.iterations)
    assert errors[-1] == pytest.approx(found.gain_error)


def test_the_study_plot_shows_medians_and_shares():
    table = systems.study(systems.laplacian(), "denoised", [10, 500], 0.1, seeds=9, progress=False)
    top, bottom = systems.plot_study(table)
    assert top.lines[0].get_ydata()[1] == table[table.samples == 500].cost_gap.median()
    np.testing.assert_array_equal(
        bottom.lines[0].get_ydata(), table.groupby("samples").stable.mean()
    )
