import re
import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_intruder_is_found_in_the_simulated_network(capsys, tmp_path):
    runpy.run_path(EXAMPLES / "intruder.py")["main"](["--quick", "--plot", str(tmp_path / "intruder.png")])
    assert float(re.search(r"second half +(\S+)", capsys.readouterr().out)[1]) > 0.9
    assert (tmp_path / "intruder.png").stat().st_size


def test_the_default_beats_the_textbook_in_the_simulation(capsys, tmp_path):
    runpy.run_path(EXAMPLES / "simulation.py")["main"](["--quick", "--plot", str(tmp_path / "errors.png")])
    out = capsys.readouterr().out
    at_1000 = {name: re.findall(rf"^{name} +\S+ +(\S+)", out, re.MULTILINE) for name in ("single", "default")}
    assert len(at_1000["default"]) == 2
    assert max(map(float, at_1000["default"])) < min(map(float, at_1000["single"]))
    assert (tmp_path / "errors.png").stat().st_size


def test_the_simulation_draws_from_the_law_it_integrates():
    simulation = runpy.run_path(EXAMPLES / "simulation.py")
    rows = simulation["draw"](100_000, np.random.default_rng(0))
    density = 0.8 * (8 / np.pi * np.sqrt(rows * (1 - rows))).prod(axis=1) + 0.2
    assert simulation["true_entropy"](1) == pytest.approx(-np.log(density).mean(), abs=0.005)
    assert simulation["true_entropy"](0.8) == pytest.approx(np.log(np.mean(density**-0.2)) / 0.2, abs=0.005)
