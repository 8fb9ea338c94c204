import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from dentropy.errors import DataError
from dentropy.sources import open_source

VALUES = np.random.default_rng(0).standard_normal((500, 3)) * [1, 1e3, 1e-5]
FRAME = pd.DataFrame(VALUES, columns=["x", "y", "z"])
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
BARE = CLEAN.partition("\n")[2]
LINES = CLEAN.splitlines()


def with_line(number, line):
    return "\n".join([*LINES[: number - 1], line, *LINES[number - 1 :]])


@pytest.fixture(params=[20, 10_000], autouse=True)
def batch_cells(request, monkeypatch):
    """Plain and odd lines take different routes, which must agree wherever a batch ends."""
    monkeypatch.setattr("dentropy.sources.delimited.BATCH_CELLS", request.param)


@pytest.fixture
def open_text(tmp_path):
    def open_text(text, columns=None):
        (tmp_path / "data.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return open_source(tmp_path / "data.csv", columns)

    return open_text


NAMED = {
    "clean": CLEAN,
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "padded": CLEAN.replace(",", " \t "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "titles": "Run 7 of 2024\nBy the lab,,\n\n" + CLEAN,
    "units": with_line(2, "m,kg,s"),
    "empty rows": with_line(450, ",,\n\n  ") + "\n\n,,\n",
    "comments": "# model = 3\n" + with_line(9, "# step = 0.5") + "\n# 2.5 seconds",
    "header in a comment": "# " + CLEAN.replace(",", " "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": "x,y,z\n" + BARE.replace("\n", ",\n"),
    "empty first column": "\n".join("," + line for line in LINES),
    "pandas index": FRAME.to_csv(),
    "R row names": FRAME.to_csv(index_label=False),
}
UNNAMED = {
    "no header": BARE,
    "title, no header": "Measurements\n" + BARE,
    "numbered header": "0,1,2\n" + BARE,
    "numbered header and index": pd.DataFrame(VALUES).to_csv(),
}


@pytest.mark.parametrize("form", NAMED | UNNAMED)
def test_every_form_gives_the_clean_values(form, open_text):
    source = open_text((NAMED | UNNAMED)[form])
    assert_array_equal(source.array, VALUES)
    assert source.columns.names == (("x", "y", "z") if form in NAMED else ("0", "1", "2"))


@pytest.mark.parametrize(
    "form", ["clean", "Windows", "padded", "decimal commas", "all quoted", "trailing separators"]
)
def test_usual_forms_are_not_read_cell_by_cell(form, open_text, monkeypatch):
    monkeypatch.delattr("dentropy.sources.delimited.TextTable._split")
    assert_array_equal(open_text(NAMED[form]).array, VALUES)


def test_a_comment_or_a_quoted_line_that_looks_like_a_row_is_not_one(open_text, monkeypatch):
    text = 'site,x\na,1.5\n# b,2.5\n"c,3.5\nd,4.5\ne",5.5\nf,6.5\n'
    for cells in (2, 4, 6, 8, 100):
        monkeypatch.setattr("dentropy.sources.delimited.BATCH_CELLS", cells)
        assert_array_equal(open_text(text, "x").array, [[1.5], [5.5], [6.5]])


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("decimal", ".,")
def test_one_column(header, decimal, open_text):
    text = FRAME.x.to_csv(index=False, header=header, sep=";", decimal=decimal)
    assert_array_equal(open_text(text).array, VALUES[:, :1])


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("NA,NA,NA", [np.nan] * 3),
        ("#N/A,2,", [np.nan, 2, np.nan]),
        ("nan,inf,1", [np.nan, np.inf, 1]),
        ("-nan(ind),2,NA", [np.nan, 2, np.nan]),
        ("0,0,0", [0, 0, 0]),
        ("3,1,4", [3, 1, 4]),
    ],
)
def test_an_odd_first_row_is_not_taken_for_a_header(line, values, open_text):
    assert_array_equal(open_text(f"{line}\n{BARE}").array, [values, *VALUES])


def test_a_text_column_is_named_and_can_be_left_out(open_text):
    frame = FRAME.assign(site='a "b", c\nd')[["site", "x", "y", "z"]]
    frame.iloc[0, 1:] = np.nan
    with pytest.raises(DataError, match="column 'site' .* text .* among x, y, z with the columns option"):
        open_text(frame.to_csv(index=False))
    assert_array_equal(open_text(frame.to_csv(index=False), ["z", 1]).array, frame[["z", "x"]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (with_line(450, "1,2"), "line 450 .* too few values"),
        (with_line(450, "1,2,3,4"), "line 450 .* too many values"),
        (with_line(450, "x,y,z"), "line 450, column 'x', .* 'x', which is not a number"),
        (with_line(450, '1,"2,3'), "line 450 .* quotation mark"),
        (with_line(450, '1,"2"5,3'), "line 450 .* quotation mark"),
        (with_line(450, "1  3").replace(",", " "), "line 450 .* too few values"),
        (CLEAN.replace("\n", ",\n") + "1,2,3,NA", "line 502 .* too many values"),
        (with_line(2, "#DIV/0!,#DIV/0!,#DIV/0!"), "line 2, column 'x'"),
        (with_line(9, "1,2_0,3"), "line 9, column 'y'"),
        (with_line(9, f"{2**60 + 1},2,3"), "line 9, .* too large for float64"),
        ("1.5x,2,3\n" + BARE, "line 1, column 0"),
        ("1.5x\n0.3\n0.4\n", "line 1, column 0"),
        ("0\n0.3\n0.4\n", "line 1 .* header or a value"),
        ("a,b\n" + BARE, "2 names, but its rows have 3 values"),
        (CLEAN + ",".join(map(str, VALUES.sum(axis=0))), "line 502 .* total"),
        ("a;b\n1,25;2,5\n1.5;3,5\n", "line 3, column 'a', .* another decimal mark"),
        ("a;b\n1,250;3\n2,500;4\n", "'1,250', whose mark may group thousands"),
        ("a;b\n1.250;3\n987;4\n", "'1.250', whose mark may group thousands"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("x,y,z\n", "no rows of numbers"),
        ("", "no rows of numbers"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_a_fault_is_named_with_its_line(text, cause, open_text):
    with pytest.raises(DataError, match=cause):
        open_text(text)


def test_compressed_files(tmp_path):
    (tmp_path / "data.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("data.csv", CLEAN)
    for name in ("data.csv.gz", "data.zip"):
        assert_array_equal(open_source(tmp_path / name).array, VALUES)
    (tmp_path / "data.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-500])
    with pytest.raises(DataError, match="corrupt"):
        open_source(tmp_path / "data.csv.gz")


def test_a_file_too_large_for_memory_is_sent_to_convert(open_text, monkeypatch):
    monkeypatch.setattr("dentropy.sources.delimited.ALWAYS_FITS_BYTES", 0)
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", len(CLEAN))
    with pytest.raises(DataError, match="too large .* `dentropy convert "):
        open_text(CLEAN)
