"""The manual's examples run, its reference matches the code, and its links lead somewhere.

A page's `python` and `console` blocks run here, in order and in one folder. Commands that need an install, a
server or minutes go in `sh` blocks, which do not.
"""

import inspect
import math
import os
import re
import runpy
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import dentropy
from dentropy.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ADDRESS = "tcp://127.0.0.1:8786"

#: Words that the examples of each page must print. docs/airflow.md needs Airflow, and has its own test.
PRINTED = {
    "README.md": ["Shannon entropy"],
    "docs/tutorial.md": ["Shannon entropy", "is a counter", "KL divergence", "true value", '"shards": 4'],
    "docs/data.md": [
        "dropped 2 of the rows",
        "rounded to a step of 0.1",
        "dropped 1,999 rows to remove repeats",
    ],
    "docs/measures.md": ["KL divergence", "Conditional mutual information"],
    "docs/clusters.md": ["rows.zarr, 100,000 x 3", "3 shards, exact search", "small.zarr, 100,000 x 3"],
    "docs/anomaly.md": ["steps flagged", '"events"', "AUC"],
}


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE)


def first_column(page, heading):
    """The names in the first column of the table that has this first heading."""
    table = re.search(rf"^\| {re.escape(heading)} \|.*?\n\n", text(page), re.DOTALL | re.MULTILINE)[0]
    cells = [line.split("|")[1] for line in table.strip().splitlines()[2:]]
    return {name for cell in cells for name in re.findall(r"`(\w+)", cell)}


def python(*arguments, folder):
    """Run a new interpreter, which must succeed. Airflow's files go in the folder."""
    settings = os.environ | {"AIRFLOW_HOME": str(folder)}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_every_page_with_examples_is_run():
    with_examples = {page.relative_to(ROOT).as_posix() for page in PAGES if blocks(page)}
    assert with_examples == {*PRINTED, "docs/airflow.md"}


@pytest.mark.parametrize("page", PRINTED)
def test_the_examples_run(page, request, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in blocks(page):
        if ADDRESS in code:
            code = code.replace(ADDRESS, request.getfixturevalue("cluster").address)
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            prompt, program, *arguments = shlex.split(line)
            assert (prompt, program, main(arguments)) == ("$", "dentropy", 0)
    printed = capsys.readouterr().out
    assert [words for words in PRINTED[page] if words not in printed] == []
    if page == "docs/measures.md":
        estimates = re.findall(r": (\S+) ± (\S+) nats", printed)
        for (value, error), truth in zip(estimates, [-math.log(0.36), 0], strict=True):
            assert float(value) == pytest.approx(truth, abs=3 * float(error))


def test_the_airflow_page_and_docstring_build_their_tasks(tmp_path):
    if not find_spec("airflow"):
        pytest.skip("needs the airflow extra")
    ((_, dag),) = blocks("docs/airflow.md")
    docstring = "import doctest, dentropy.airflow.operator as m; print(*doctest.testmod(m))"
    failed, tried = map(int, python("-c", f"{dag}\n{docstring}", folder=tmp_path).stdout.split()[-2:])
    assert (failed, tried > 0) == (0, True)


def test_the_slurm_launcher_prints_its_script_and_leaves_nothing(tmp_path):
    if not find_spec("dask_jobqueue"):
        pytest.skip("needs the integration extra")
    done = python(
        ROOT / "deploy/slurm.py", "--interface", "lo", "--print-script", "rows.zarr", folder=tmp_path
    )
    assert "#SBATCH" in done.stdout
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_intruder_example_gives_the_manuals_aucs(public_data, capsys):
    runpy.run_path(ROOT / "examples/intruder.py")["main"]([str(public_data / "umich_rss"), "--quick"])
    printed = capsys.readouterr().out
    for steps in ("first half", "second half", "all"):
        stated = re.search(rf"^\| {steps}[^|]*\| (\S+)", text("docs/poster.md"), re.MULTILINE)[1]
        measured = re.search(rf"^  {steps} +(\S+)", printed, re.MULTILINE)[1]
        assert float(measured) == pytest.approx(float(stated), abs=0.001)


@pytest.mark.parametrize(
    ("page", "heading", "function", "elsewhere"),
    [
        ("docs/reference.md", "option", "entropy", {"data"}),
        ("docs/anomaly.md", "option of `sliding_entropy`", "sliding_entropy", {"data", "sample"}),
        ("docs/anomaly.md", "option", "EntropyDetector", set()),
    ],
)
def test_the_tables_of_options_match_the_signatures(page, heading, function, elsewhere):
    parameters = inspect.signature(getattr(dentropy, function)).parameters
    assert first_column(page, heading) == parameters.keys() - elsewhere


def test_the_reference_names_all_that_is_public():
    named = set(re.findall(r"`(?:dentropy\.)?(\w+)", text("docs/reference.md")))
    assert set(dentropy.__all__) - named == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
