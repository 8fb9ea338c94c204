import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dentropy
from dentropy.cli import main


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("cli") / "cube.zarr")
    assert main(["simulate", path, "--rows", "3000", "--law", "cube"]) == 0
    return path


def status(*arguments):
    try:
        return main(["estimate", *map(str, arguments)])
    except SystemExit as stop:
        return stop.code


def test_the_summary_gives_unit_interval_and_truth(store, capsys):
    assert status(store, "--base", 2) == 0
    printed = capsys.readouterr().out
    assert printed.startswith(dentropy.entropy(store, base=2).headline)
    assert all(words in printed for words in ("bits", "95% interval", "true value    0.0000"))


def test_an_infinite_truth_is_left_out(tmp_path, capsys):
    assert main(["simulate", str(tmp_path / "t.zarr"), "--rows", "500", "--law", "student"]) == 0
    assert status(tmp_path / "t.zarr", "--alpha", 0.3, "--transform", "none") == 0
    printed = capsys.readouterr().out
    assert "95% interval" in printed and "true value" not in printed


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (
            "--alpha 0.8 --weights 0.25,0.75 --transform none",
            {"alpha": 0.8, "weights": [0.25, 0.75], "transform": "none"},
        ),
        ("--bounds 0:1 --columns 2,0 --seed 4 -k 9", {"bounds": (0, 1), "columns": [2, 0], "rng": 4, "k": 9}),
        (
            "--bounds 1=0: --shard-rows 1e3 --tol 0.1",
            {"bounds": {1: (0, None)}, "shard_rows": 1000, "tol": 0.1},
        ),
        ("--bounds -1:2,0:,:1", {"bounds": [(-1, 2), (0, None), (None, 1)]}),
    ],
)
def test_flags_give_the_librarys_result(store, capsys, tmp_path, flags, options):
    assert status(store, "--json", "--output", tmp_path / "new" / "result.json", *flags.split()) == 0
    expected = dentropy.entropy(store, **options).to_dict()
    assert json.loads(capsys.readouterr().out) == expected
    assert json.loads((tmp_path / "new" / "result.json").read_text()) == expected


def test_plot_writes_an_image(store, tmp_path):
    assert status(store, "--plot", tmp_path / "curve.png") == 0
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_dry_run_reads_no_rows(tmp_path, capsys):
    np.save(tmp_path / "missing.npy", np.full((5000, 2), np.nan))
    assert status(tmp_path / "missing.npy", "--dry-run", "--json", "--shard-rows", 1000) == 0
    assert json.loads(capsys.readouterr().out)["shards"] == 5


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("nowhere.zarr", 1, "nowhere.zarr"),
        ("STORE --alpha -1", 2, "alpha"),
        ("STORE --alpha one", 2, "--alpha"),
        ("STORE --weights best", 2, "adaptive"),
        ("STORE --bounds 0", 2, "--bounds"),
        ("STORE --columns 7", 2, "column 7"),
        ("STORE --plot curve.txt", 2, ".png"),
        ("STORE --output STORE/zarr.json", 2, "source"),
        ("STORE --output file://STORE/zarr.json", 2, "source"),
        ("file://STORE --output STORE/zarr.json", 2, "source"),
        ("x.npy y.npy --measure mutual-information --given z.npy --output z.npy", 2, "source"),
        ("data.zip/run/samples --output data.zip", 2, "source"),
        ("STORE --measure kl-divergence", 2, "two samples"),
        ("STORE --given 1", 2, "mutual-information"),
        ("STORE --unknown", 2, "--unknown"),
    ],
)
def test_a_mistake_gets_one_line(store, capsys, arguments, code, words):
    assert status(*arguments.replace("STORE", store).split()) == code
    printed, error = capsys.readouterr()
    assert printed == ""
    assert words in error
    assert error.count("\n") == 1


def test_remedies_name_flags_and_leave_other_text_alone(tmp_path, capsys):
    rows = np.random.default_rng(0).random((200, 2))
    rows[:, 1] = 7
    np.save(tmp_path / "constant.npy", rows)
    rows[3, 0] = np.nan
    np.save(tmp_path / "missing.npy", rows)
    for name in "constant.npy", "missing.npy", "no k=3 here.npy":
        assert status(tmp_path / name) == 1
    constant, missing, absent = capsys.readouterr().err.splitlines()
    assert constant.endswith("leave it out with --columns")
    assert missing.endswith("--nan-policy omit")
    assert "no k=3 here.npy" in absent


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy"}),
        (["estimate", "STORE"], {"cvxpy", "pynndescent", "distributed", "pandas", "sklearn", "matplotlib"}),
        (["estimate", "PARQUET"], {"pandas"}),
    ],
)
def test_nothing_is_imported_that_is_not_used(store, tmp_path, arguments, unwanted):
    files = {"STORE": store, "PARQUET": str(tmp_path / "rows.parquet")}
    pq.write_table(pa.table({"x": np.random.default_rng(0).normal(size=100)}), files["PARQUET"])
    # At exit, because --help ends the process itself.
    code = (
        "import atexit, runpy, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "runpy.run_module('dentropy', run_name='__main__')"
    )
    command = [sys.executable, "-c", code, *(files.get(a, a) for a in arguments)]
    imported = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert "dentropy.errors" in imported
    assert not imported & unwanted
