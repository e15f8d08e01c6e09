"""DataFrames, .mat and .npz files, and the arguments of `read_log`."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from lstdq import LearningError
from lstdq.logs import read_log

X, U, T = np.arange(12.0).reshape(6, 2), np.arange(6.0) ** 2, np.arange(6) / 50
FRAME = pd.DataFrame({"t": T, "x[0]": X[:, 0], "x[1]": X[:, 1], "u": U, "r": -U})


def save(path, variables):
    if path.suffix == ".mat":
        savemat(path, variables)
    else:
        np.savez(path, **variables)
    return path


@pytest.mark.parametrize("suffix", [".mat", ".npz"])
@pytest.mark.parametrize(
    "variables",
    [{"x": X, "u": U}, {"x": X.T, "u": U[None]}, {"X": X.astype(">f4"), "u": U[:-1, None]}],
)
def test_matrices_expand(tmp_path, suffix, variables):
    path = save(tmp_path / f"log{suffix}", variables | {"t": T, "gain": np.eye(2), "note": "rig"})
    data = read_log(path, states="x", actions="u")
    np.testing.assert_array_equal(data.signals.T, np.c_[X[:-1], U[:-1], X[1:]])
    assert (data.state_names, data.dt, data.left_out) == (("x[0]", "x[1]"), 0.02, ())


def test_struct_and_one_column_of_a_matrix(tmp_path):
    path = save(tmp_path / "log.mat", {"out": {"x": X, "u": U, "time": T}})
    data = read_log(path, states="out.x[1]", actions="out.u")
    assert (data.states[:, 0].tolist(), data.dt) == (X[:-1, 1].tolist(), 0.02)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"x": X, "u": U[:3]}, "has 6 rows, but 'u' has 3"),
        ({"x": X, "u": U * 1j}, "not real numbers"),
        ({"x": X, "u": U.astype(object)}, "cannot be read.*allow_pickle"),
        ({"x": X}, "no column 'u'"),
    ],
)
def test_bad_variables(tmp_path, variables, message):
    with pytest.raises(LearningError, match=message):
        read_log(save(tmp_path / "log.npz", variables), states="x", actions="u")


def test_a_mat_file_that_crashes_scipy(tmp_path):
    content = bytearray(save(tmp_path / "log.mat", {"x": X, "u": U}).read_bytes())
    assert content[176] == 9  # the type of x's numbers, double
    content[176] = 0
    (tmp_path / "log.mat").write_bytes(content)
    with pytest.raises(LearningError, match="cannot be read"):
        read_log(tmp_path / "log.mat", states="x", actions="u")


def test_costs_and_rewards():
    for option in {"costs": "r"}, {"rewards": "r"}:
        data = read_log(FRAME.drop(3), states="x", actions="u", **option)
        assert data.costs.tolist() == ([0, -1, -16] if "costs" in option else [0, 1, 16])


def test_any_dataframe_is_read_and_left_unchanged():
    frame = pd.DataFrame(
        {
            0: pd.array([1, 2, None, 4, 5], dtype="Int64"),
            1: ["1,5", " 2", "3", "4", None],
            2: [True, False, True, True, True],
            "t": range(5),
            "episode": pd.Categorical(list("aaaaa")),
        }
    ).set_index(["episode", "t"])
    before = frame.copy(deep=True)
    data = read_log(frame, states=[0], actions=[1, 2], time="t")
    assert data.signals.T.tolist() == [[1, 1.5, 1, 2], [4, 4, 1, 5]]
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": []}, "list of logs is empty"),
        ({"source": X}, "not a log"),
        ({"source": "absent.csv"}, "absent.csv: The file cannot be read"),
        ({"source": "file:///log.csv"}, "Only local files"),
        ({"source": "log.pkl"}, ".pkl files are not read"),
        ({"source": __file__, "encoding": "none"}, "unknown encoding"),
        ({"source": [FRAME, FRAME.drop(columns="x[1]")]}, "different signals"),
        ({"states": "x,"}, "states lacks a name"),
        ({"actions": None}, "actions lacks a name"),
        ({"actions": "x[0]"}, "named twice"),
        ({"time": "x"}, "has 2 columns"),
        ({"costs": "r", "rewards": "r"}, "Both costs and rewards"),
        ({"skip": -1}, "skip is -1"),
        ({"skip": 5}, "Lower skip"),
        ({"dt": 0}, "dt is 0"),
        ({"decimal": ";"}, "decimal is ';'"),
        ({"dayfirst": "no"}, "dayfirst is 'no'"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(LearningError, match=message):
        read_log(**{"source": FRAME, "states": "x", "actions": "u"} | change)
