import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import lstdq
import systems


def run(methods=("denoised", "lstd", "identify"), **options):
    plant = systems.double_integrator()
    return systems.study(
        plant, methods, [6, 200], [0.1, 1], seeds=6, **{"progress": False} | options
    )


def test_the_table_is_tidy_and_counts_refusals(capsys):
    table = run(progress=True)
    assert len(table) == 3 * 2 * 2 * 6 == len(table.groupby(["method", "samples", "noise", "seed"]))
    short = table.query("method == 'lstd' and samples == 6")
    assert (short.refused & ~short.stable & np.isinf(short.cost_gap)).all()
    assert short.reason.str.contains("Too few samples").all()
    assert "24/24" in capsys.readouterr().err


def test_every_method_sees_the_same_data():
    table = run({"ours": "pairwise", "own": lambda data: lstdq.fit(data, 1, 1, method="pairwise")})
    ours, own = (table[table.method == name].cost_gap.tolist() for name in ("ours", "own"))
    assert ours == own
    assert len(set(ours)) > 12


def test_the_numbers_do_not_depend_on_the_workers():
    pd.testing.assert_frame_equal(run(n_jobs=2), run(), check_exact=True)


def test_dask_gives_the_same_study_and_the_same_sums(record, error):
    data = record(systems.krauth(process_noise=0.1), 4000)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        shards = client.map(lstdq.Moments, [data[i : i + 1000] for i in range(0, 4000, 1000)])
        moments = client.submit(sum, shards).result()
        with joblib.parallel_config("dask"):
            table = run(n_jobs=-1)
    pd.testing.assert_frame_equal(table, run(), check_exact=True)
    assert error(*(lstdq.fit(each, 1, 1, method="lstd").G for each in (moments, data))) < 1e-9


@pytest.mark.parametrize("options", [{"methods": ["magic"]}, {"methods": []}, {"vary": "weather"}])
def test_refusals(options):
    with pytest.raises(lstdq.LearningError):
        run(**options)
