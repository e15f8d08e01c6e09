import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import lstdq
import systems
from lstdq.cli import main

COLUMNS = ["--states", "pos,vel", "--actions", "force"]
WEIGHTS = ["--Q", "1,1", "--R", "1"]
K = [[0.42208244, 1.24392885]]


@pytest.fixture
def log(tmp_path, monkeypatch, record):
    monkeypatch.chdir(tmp_path)
    data = record(systems.double_integrator(), 200)
    table = pd.DataFrame(data.signals[:3].T, columns=["pos", "vel", "force"])
    table.assign(t=np.arange(200) / 10, cost=data.costs, idle=0).drop([50, 51]).to_csv(
        "run.csv", index=False
    )
    return tmp_path / "run.csv"


def test_the_module_prints_the_gain_and_what_was_left_out(log):
    said = subprocess.check_output(
        [sys.executable, "-m", "lstdq", "fit", log, *COLUMNS, *WEIGHTS], text=True
    )
    for words in ("pos", "force", "0.42208", "confidence", "gap in time", "dt = 0.1"):
        assert words in said


@pytest.mark.parametrize("cost", [WEIGHTS, ["--Q", "[1 0; 0 1]", "--R", "1"], ["--costs", "cost"]])
def test_json_save_and_plot(log, cost, capsys):
    assert not main(
        [
            "fit",
            "run.csv",
            "run.csv",
            *COLUMNS,
            *cost,
            "--json",
            "--save",
            "k.json",
            "--plot",
            "k.png",
        ]
    )
    said = json.loads(capsys.readouterr().out)
    np.testing.assert_allclose(said["K"], K, atol=1e-8)
    assert said["K"] == lstdq.load("k.json").K.tolist()
    assert said["samples"] == 2 * 196
    assert log.with_name("k.png").read_bytes().startswith(b"\x89PNG")


def test_output_feedback(log, capsys):
    assert not main(
        ["fit", "run.csv", "--outputs", "pos", "--actions", "force", "--Q", "1", "--R", "1"]
    )
    assert "pos(t-1)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (["--actions", "idle"], "'idle' is constant"),
        (["--actions", "torque"], "torque"),
        (["--states", "pos", "--Q", "1"], "--outputs"),
        (["--Q", "1,1,1"], "3 entries"),
        (["--lags", "3"], "--outputs"),
        (["--save", "run.csv"], "would overwrite"),
        (["--save", "nowhere/k.json"], "Cannot write"),
        (["--plot", "k.doc"], ".png"),
    ],
)
def test_a_refusal_is_one_line_and_keeps_the_log(log, change, words, capsys):
    before = log.read_bytes()
    assert main(["fit", "run.csv", *COLUMNS, *WEIGHTS, *change]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert log.read_bytes() == before


@pytest.mark.parametrize("lags", ["auto", "3"])
def test_lags_are_a_number_or_auto(log, lags, capsys):
    columns = ["--outputs", "pos", "--actions", "force", "--Q", "1", "--R", "1"]
    assert not main(["fit", "run.csv", *columns, "--lags", lags])
    assert ("chosen by AIC" in capsys.readouterr().out) == (lags == "auto")
