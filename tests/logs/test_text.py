"""A table saved in another way gives the same transitions, or a message with its row."""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lstdq import LearningError
from lstdq.logs import read_log

VALUES = np.random.default_rng(0).normal(size=(12, 3)).round(4)
HEADER = "t,pos,vel,force\n"
BODY = "".join(f"{i / 10},{p},{v},{f}\n" for i, (p, v, f) in enumerate(VALUES))
CLEAN = HEADER + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SHARED = Path(__file__).parents[2] / ".." / "shared" / "data"


@pytest.fixture
def read(tmp_path):
    def read(content, name="log.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_log(path, **{"states": "pos,vel", "actions": "force"} | options)

    return read


def assert_clean(data):
    np.testing.assert_allclose(data.states, VALUES[:-1, :2], rtol=1e-14)
    np.testing.assert_allclose(data.actions, VALUES[:-1, 2:], rtol=1e-14)
    np.testing.assert_allclose(data.next_states, VALUES[1:, :2], rtol=1e-14)
    assert (data.dt, data.left_out) == (0.1, ())
    assert (data.state_names, data.action_names) == (("pos", "vel"), ("force",))
    assert data.truncated.tolist() == [False] * 10 + [True]


def quoted(text, separator):
    return "".join('"' + line.replace(separator, '","') + '"\n' for line in text.splitlines())


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "quoted decimal commas": quoted(GERMAN, ";"),
    "quoted": quoted(CLEAN, ","),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   ").replace("\n", "\n  "),
    "bars": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", " , "),
    "BOM": "\ufeff" + CLEAN,
    "BOM and title": "\ufeffRig 2\n" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR and title": ("Rig 2\n\n" + CLEAN).replace("\n", "\r"),
    "title with the names": "Log of pos vel force t\n\n" + CLEAN,
    "title with an open quote": '"Rig 2\n' + CLEAN,
    "title of two lines": '"Rig\n2"\n' + CLEAN,
    "metadata": "rate,10\n2024-01-31\n# columns,pos,vel,force\n" + CLEAN,
    "savetxt": "# " + CLEAN.replace(",", " "),
    "units": HEADER + "s,m,m/s,1\n" + BODY,
    "comment below the header": HEADER + "# gain 2, 3\n" + BODY,
    "units in cp1252": (HEADER + "s,°,°/s,µN\n" + BODY).encode("cp1252"),
    "units in the names": "t (s),pos [m],vel [m/s],force (N)\n" + BODY,
    "letter case": " T,Pos , VEL,For ce\n" + BODY,
    "blank rows": CLEAN.replace("\n0.3", "\n\n  \n,,,\n0.3") + ",,,\n\n",
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "last row cut off": CLEAN + "1.2,0.5,1",
    "typographic minus": CLEAN.replace("-", "−"),
    "notes": "t,pos,vel,force,note\n" + BODY.replace("\n", ',"a,\nb"\n'),
}


@pytest.mark.parametrize("time", ["t", None])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(read, spelling, time):
    assert_clean(read(SPELLINGS[spelling], time=time))


def test_gzip_and_encoding(read):
    assert_clean(read(gzip.compress(GERMAN.encode()), "log.CSV.GZ"))
    assert_clean(read(CLEAN.encode("utf-16"), encoding="utf-16"))


def test_skip_counts_data_rows_and_does_not_read_them(read):
    assert_clean(read(HEADER + "s,m,m/s,N\n-2,boot,0,0\n\n,,,\n-1,0,0,0\n" + BODY, skip=2))


def test_ambiguous_decimal_mark(read):
    text = "pos\tvel\tforce\n1,234\t1\t2\n5,678\t1\t2\n"
    with pytest.raises(LearningError, match="Row 2, column 'pos': '1,234'.*option decimal"):
        read(text)
    assert read(text, decimal=",").states[0, 0] == 1.234


def test_decimal_mark_that_first_appears_late(read):
    data = read("pos;vel;force\n" + "0;0;0\n" * 200 + "0.25;1;1\n")
    assert data.next_states[-1].tolist() == [0.25, 1]


def test_without_a_clock_bare_separators_are_a_lost_sample(read):
    data = read("pos,vel,force\n1,1,1\n\n2,2,2\n,,\n3,3,3\n4,4,4\n,,\n")
    assert data.states[:, 0].tolist() == [1, 3]
    assert dict(data.left_out) == {"empty cell": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        (BODY, "no header"),
        (HEADER, "no rows of numbers"),
        (HEADER + "0,1,2,3\n", "needs 2 rows"),
        (CLEAN.replace("vel", "speed"), "no column 'vel'. Choose from: 't', 'pos', 'speed'"),
        ("Rig 2\nt;a;b\n1;2;3\n", "no column 'pos'. Choose from: 't', 'a', 'b'"),
        (CLEAN.replace("t,", "pos,"), "Several columns match 'pos'"),
        (CLEAN.replace("vel", "vél").encode("cp1252"), "option encoding"),
        (CLEAN.encode("utf-16"), "option encoding"),
        (HEADER + "0,1,2,\n1,1,2,\n", "Column 'force' is empty"),
        (HEADER + "#DIV/0!,1,2,3\n" + BODY, "Row 2, column 't': '#DIV/0!'"),
        ("Rig\n\n" + HEADER + "s,m,m,N\n0,1,2,3\n\n1,1,1_0,3\n", "Row 7, column 'vel': '1_0'"),
        ('n,pos,vel,force\n"a\nb",1,2,3\nc,x,2,3\n', "Row 4, column 'pos'"),
        (HEADER + '0,"1,234.5",2,3\n1,1,2,3\n', "Row 2.*thousands separator"),
        (HEADER + BODY.replace(".", ","), "Row 2 has 8 cells, but the header has 4"),
        (HEADER + "0,1,2,3\n" * 200 + "0,1,5,2,3\n", "Row 202 has 5 cells"),
        ("pos [m] vel force\n1 2 3\n1 2 3\n", "Row 2 has 3 cells"),
        (CLEAN + '"1.2,0,0,0\n1.3,0,0,0\n', "row 14. Close the quotation mark"),
        ("pos vel force\n1 2 3\n1   3\n1 2 3\n", "Row 3 has 2 cells"),
        ("x" * 100_001, "over 100,000 characters"),
    ],
    ids=lambda value: re.sub(r"\W", "", str(value))[:20],
)
def test_refusals(read, content, message):
    with pytest.raises(LearningError, match=f"log.csv: .*{message}"):
        read(content)


def test_cut_off_gzip(read):
    with pytest.raises(LearningError, match="cannot be read"):
        read(gzip.compress(CLEAN.encode())[:-20], "log.csv.gz")


def test_odd_cells_deep_in_a_long_file(read):
    """Long enough that pandas parses it in chunks, of which only one holds text."""
    rows = [f"{i};{i},5;0;1;7\n" for i in range(140_000)]
    rows[-3] = "139997;−0,5;N/a;1;7 \n"
    data = read("t;pos;vel;force;run\n" + "".join(rows))
    assert dict(data.left_out) == {"empty cell": 2}
    assert data.states[[0, -1], 0].tolist() == [0.5, 139_998.5]


def test_import_is_light():
    code = "import sys, lstdq.logs; print({'pandas', 'scipy.io'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.skipif(not SHARED.is_dir(), reason="the measured logs in ../shared/data are absent")
@pytest.mark.parametrize(
    ("name", "states", "action", "skip", "count", "dt"),
    [
        ("qube_servo_pendulum.csv.gz", ["theta", "alpha"], "plant_input", 500, 9499, 0.002),
        ("tclab_sine_test.csv", ["T1", "T2"], "Q1", 0, 900, 1.0),
        ("tclab_step_test.csv", ["T1", "T2"], "Q1", 0, 900, 1.0),
    ],
)
def test_measured_logs(name, states, action, skip, count, dt):
    data = read_log(SHARED / name, states=states, actions=action, skip=skip)
    assert (len(data), data.dt, data.left_out) == (count, dt, ())
    frame = pd.read_csv(SHARED / name, skipinitialspace=True)
    np.testing.assert_array_equal(data.next_states, frame[states][skip + 1 :])
