import json
import subprocess
import sys

import numpy as np
import pytest
import zarr

from dentropy.anomaly import EntropyDetector
from dentropy.cli import main


@pytest.fixture
def readings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    readings = np.random.default_rng(0).standard_normal((1500, 30))
    readings[1200:1230] *= 4
    zarr.create_array("readings.zarr", data=readings, chunks=(400, 30))
    np.save("quiet.npy", readings[:1000])
    np.save("labels.npy", (np.arange(1500) >= 1200) & (np.arange(1500) < 1230))
    return readings


def test_json_zarr_and_plot_report_the_same_detection(readings, capsys, tmp_path):
    outputs = "--json --zarr out.zarr --plot out.png"
    assert (
        main(f"detect readings.zarr --quiet quiet.npy --labels labels.npy --window 4 {outputs}".split()) == 0
    )
    report = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    expected = EntropyDetector(window=4).fit(readings[:1000]).detect(readings)
    assert report["scores"] == [None] * 7 + expected.scores[7:].tolist()
    assert any(event["start"] == 1200 <= event["peak"] <= event["end"] for event in report["events"])
    curve = report["roc"]
    area = np.trapezoid(curve["detection_rate"], curve["false_alarm_rate"])
    assert report["against_labels"]["auc"] == pytest.approx(area, abs=1e-3) and area > 0.99

    stored = zarr.open_array("out.zarr", mode="r")
    np.testing.assert_array_equal(stored[:].T, [expected.entropy, expected.scores, expected.alarms])
    assert stored.attrs["dentropy"]["detection"]["events"] == report["events"]
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_the_summary_lists_events(readings, capsys):
    assert main(["detect", "readings.zarr", "--quiet-steps", "0:1100,1300:"]) == 0
    assert "1200" in [line.split()[0] for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize("quiet", ["--quiet quiet.npy", "--quiet-steps 0:1000"])
def test_columns_choose_the_sensors_of_both_recordings(readings, capsys, quiet):
    assert main(f"detect readings.zarr {quiet} --columns 9,1,2,3,4,5,6,7 --json".split()) == 0
    chosen = readings[:, [9, *range(1, 8)]]
    expected = EntropyDetector().fit(chosen[:1000]).detect(chosen)
    assert json.loads(capsys.readouterr().out)["scores"][6:] == expected.scores[6:].tolist()


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--quiet-steps 0:9000", 2, "within 0:1500"),
        ("--quiet-steps 0:20", 1, "more quiet data"),
        ("--quiet=", 1, "empty"),
        ("--quiet absent.npy", 1, "absent.npy"),
        ("--quiet quiet.npy --plot out.txt", 2, ".png"),
        ("--quiet quiet.npy --zarr readings.zarr --overwrite", 2, "alter the source"),
    ],
)
def test_errors_are_one_line(readings, capsys, flags, status, words):
    assert main(["detect", "readings.zarr", *flags.split()]) == status
    out, err = capsys.readouterr()
    assert not out and words in err and err.count("\n") == 1


def test_a_file_name_is_not_drawn_as_mathematics(readings):
    np.save("$x^$.npy", readings)
    assert main(["detect", "$x^$.npy", "--quiet", "quiet.npy", "--plot", "out.svg"]) == 0


def test_sliding_entropy_does_not_import_scikit_learn():
    code = "import sys; from dentropy.anomaly import sliding_entropy; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
