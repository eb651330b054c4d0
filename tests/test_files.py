"""Files as people save them."""

import bz2
import gzip
import lzma
import sys
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from mcassess._cli.files import numerals, table
from mcassess._cli.files.columns import Use

from .conftest import REFERENCE

CLEAN = pd.DataFrame(
    {
        "größe (m)": [1.5, 2.25, -3.0, 4e-7, 5.125, 0.1 + 0.2],
        "a.b": [1.0, np.nan, 3, 1200, 5, 6],
        "kind": pd.Categorical(["u", "None", "u", np.nan, "None", "u"]),
    }
)
TEXT = CLEAN.to_csv(index=False)
LINES = TEXT.splitlines()
FORMS = {
    "clean": TEXT,
    "decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "tabs and decimal commas": CLEAN.to_csv(index=False, sep="\t", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "BOM and CRLF": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "padding": TEXT.replace(",", " , "),
    "padding before quotes": CLEAN.to_csv(index=False, quoting=1).replace('","', '", "'),
    "short rows": TEXT.replace(",\n", "\n"),
    "a name on two lines": TEXT.replace("größe (m)", '"größe\n(m)"'),
    "single spaces": CLEAN.to_csv(index=False, sep=" "),
    "tabs below a title of as many words": "The 2026 survey results\n" + CLEAN.to_csv(sep="\t"),
    "thousands": TEXT.replace("1200.0", '"1,200"'),
    "thousands and decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=",").replace(
        "1200,0", "1.200"
    ),
    "blank rows": "\n\n" + "\n,,\n \n".join(LINES),
    "trailing separator": TEXT.replace("\n", ",\n"),
    "title": "Results, 2026\n\n" + TEXT,
    "padded title": "Results,,\n,,\n" + TEXT,
    "pandas index": CLEAN.to_csv(),
    "R row names": "\n".join([LINES[0], *(f"r{i},{line}" for i, line in enumerate(LINES[1:]))]),
    "Windows-1252": TEXT.encode("cp1252"),
    "UTF-16": TEXT.encode("utf-16"),
    **{
        f"missing as {word}": CLEAN.to_csv(index=False, na_rep=word)
        for word in ["NA", "n/a", "NaN", "NULL", "#N/A", "."]
    },
}


def select(path, uses=None, **options):
    """Every column, as a predictor unless `uses` says otherwise."""
    found = table.read(path, table.FileOptions(**options))
    return found.select(dict.fromkeys(found.names, Use.PREDICTOR) | (uses or {}))


def load(path, uses=None, **options):
    return select(path, uses, **options).frame.reset_index(drop=True)


def saved(tmp_path, content, name="data.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(tmp_path, content, uses=None, **options):
    return load(saved(tmp_path, content), uses, **options)


def column_x(cells, separator=",", **others):
    return pd.DataFrame({"x": cells, "k": range(len(cells)), **others}).to_csv(index=False, sep=separator)


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_text(tmp_path, form):
    assert_frame_equal(read(tmp_path, FORMS[form]), CLEAN, check_exact=True)


@pytest.mark.parametrize("early", ["3", "NA", ""])
@pytest.mark.parametrize(
    ("late", "value"), [("NULL", np.nan), ("", np.nan), ("\N{MINUS SIGN}2", -2), ("7", 7)]
)
def test_what_comes_after_the_sampled_rows_is_read_alike(tmp_path, early, late, value):
    x = np.random.default_rng(0).normal(size=1500)
    lines = [f"{one!r},{early if row == 5 else row}" for row, one in enumerate(x.tolist())]
    found = read(tmp_path, "\n".join(["x,k", *lines, "", ",", f"0.5,{late}"]))
    k = np.append(np.arange(1500.0), value)
    k[5] = 3 if early == "3" else np.nan
    assert_frame_equal(found, pd.DataFrame({"x": [*x, 0.5], "k": k}), check_exact=True)
    with pytest.raises(ValueError, match="'k', row 1503: '1O' is not a number"):
        read(tmp_path, "\n".join(["x,k", *lines, "", "0.5,1O"]))


def test_workbooks_and_parquet(tmp_path):
    CLEAN.to_excel(tmp_path / "data.xlsx", startrow=2, startcol=1)
    CLEAN.to_parquet(tmp_path / "data.parquet")
    for name in ("data.xlsx", "data.parquet"):
        assert_frame_equal(load(tmp_path / name), CLEAN, rtol=1e-15)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.replace("5.125", "5.l25"), r"'größe \(m\)', row 6: '5.l25' is not a number"),
        (column_x(["5%", "6", "5%"]), "'x', row 3: '6' is not in the same unit as '5%'"),
        (column_x(["$5", "$6", "€5"]), "'x', row 4: '€5' is not in the same unit"),
        (column_x(["1,200.5", "12,00.5", "3"]), "'x', row 3: '12,00.5' is not a number"),
        (column_x(["1.5", "2.5", "3,5"]), "'x', row 4: '3,5' is not a number with '.'"),
        (column_x(["(1)", "(2)", "(1)"]), "'x', row 2.*brackets.*--factor x"),
        (column_x(["NA", "NA", ""]), r"'x' is empty.*'NA' \(2\), empty \(1\).*--drop x"),
        (
            column_x(["20141013T000000", "20141014T000000"] * 3),
            "'x' holds dates.*2 levels.*--drop x.*--factor x",
        ),
        (column_x(["2014-10-13T08:00:00Z"] * 3), "'x' holds dates"),
        ("x  y  z\n1  2  3\n4     6\n7  8  9\n", "row 3 has fewer than 3 fields"),
        ('x,g\n1,a\n2,"b\n3,a\n', "quotes"),
        (TEXT.replace("-3.0", "Inf"), "row 4.*infinite"),
        (CLEAN.assign(name=list("abcdef")).to_csv(index=False), "'name' looks like an identifier.*--drop"),
        (CLEAN.assign(Id=range(6)).to_csv(index=False), "'Id' looks like an identifier.*--drop"),
        (CLEAN.assign(day=["01/02/2024", "02/02/2024"] * 3).to_csv(index=False), "'day' holds dates.*--drop"),
        (TEXT.replace("a.b", "kind"), "more than one column named 'kind'"),
        (TEXT.replace("5.125,5.0,None", "5,125,5.0,None"), "row 6.*extra separator"),
        ("1,2\n3,4\n5,6\n", "--no-header"),
        ("x,y\n", "no rows"),
        ("", "empty"),
    ],
)
def test_mistakes_are_located(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


CARS = pd.DataFrame(
    {
        "mpg": [18.0, 15.5, 26.0, 30.5],
        "hp": [130.0, np.nan, 46.0, 100.0],
        "name": pd.Categorical(["ford 500", "vw, bus", "ford 500", "vw, bus"]),
    }
)


@pytest.mark.parametrize(
    "header", ["mpg hp name", "mpg\thp\tname", "mpg hp\tname", "  mpg\t\thp  name ", None]
)
@pytest.mark.parametrize(
    "row", ['{}   {}\t"{}"', '{} \t{} "{}"', '\t {}\t\t{}  "{}" ', '{} {} "{}"', "{}  {} '{}'"]
)
def test_any_mix_of_tabs_and_spaces(tmp_path, header, row):
    lines = [row.format(*values).replace("nan", "?") for values in CARS.to_numpy()]
    found = read(tmp_path, "\n".join([header or "", *lines, " "]), has_header=header is not None)
    assert_frame_equal(found, CARS if header else CARS.set_axis(["V1", "V2", "V3"], axis=1))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "dose level\ty\n5 mg\t1\n9 mg\t2\n",
            {"dose level": pd.Categorical(["5 mg", "9 mg"]), "y": [1.0, 2]},
        ),
        ("net cost\ty\n1 234\t1\n2 345\t2\n", {"net cost": [1234.0, 2345], "y": [1.0, 2]}),
        (
            "x\ty\tz\n\t1\t2\n3\t\t4\n5\t6\t\n",
            {"x": [np.nan, 3, 5], "y": [1, np.nan, 6], "z": [2, 4, np.nan]},
        ),
        ("x y\n1,5 2,5\n3,5 4,5\n", {"x": [1.5, 3.5], "y": [2.5, 4.5]}),
        ('"x" "g"\n"1" 7 "a \\" b"\n"2" 8 "c"\n', {"x": [7.0, 8], "g": pd.Categorical(['a " b', "c"])}),
    ],
)
def test_spaces_split_only_where_they_should(tmp_path, content, expected):
    assert_frame_equal(read(tmp_path, content), pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["45%", "4.5 %", "-3%", "NA"], [45, 4.5, -3, np.nan]),
        (["$6.10", "-$5", "($5.00)", "$-1,200", "$ (2.50)"], [6.1, -5, -5, -1200, -2.5]),
        (["2,192,098", "1,200", "12"], [2192098, 1200, 12]),
        (["€ 1.234,50", "€ 1.200", "€ 3"], [1234.5, 1200, 3]),
        (["12,5 €", "\N{MINUS SIGN}1\N{NO-BREAK SPACE}200 €"], [12.5, -1200]),
        (["1 234", "12 345 678"], [1234, 12345678]),
        (["CHF 1'234.50", "CHF 2\N{RIGHT SINGLE QUOTATION MARK}000"], [1234.5, 2000]),
        (["₹12,34,567", "₹900"], [1234567, 900]),
    ],
)
@pytest.mark.parametrize("separator", ",;\t")
def test_units_and_thousands(tmp_path, cells, values, separator):
    z = np.arange(len(cells)) + 0.5
    found = read(tmp_path, column_x(cells, separator, z=z))
    assert_array_equal(found.x, values)
    assert_array_equal(found.z, z)


@pytest.mark.parametrize(
    ("content", "with_point", "with_comma"),
    [
        (column_x(["1,200", "900"]), 1200, 1.2),
        (column_x(["1.200 €", "900 €"]), 1.2, 1200),
        (column_x(["1.200", "900"], ";"), 1.2, 1200),
        (column_x(["1,200", "900"], a=["1,5", "2"], b=["1.5", "2"]), 1200, 1.2),
    ],
)
def test_an_unclear_mark_is_settled_by_the_option(tmp_path, content, with_point, with_comma):
    with pytest.raises(ValueError, match=r"'x', row 2.*--decimal"):
        read(tmp_path, content)
    others = {"a": Use.FACTOR, "b": Use.FACTOR}
    assert list(read(tmp_path, content, others, decimal=".").x) == [with_point, 900]
    assert list(read(tmp_path, content, others, decimal=",").x) == [with_comma, 900]


def test_other_columns_or_custom_settle_the_mark(tmp_path):
    found = select(saved(tmp_path, column_x(["1,200", "900"], z=[0.5, 1])))
    assert list(found.frame.x) == [1200, 900]
    assert found.notes == [f"{tmp_path / 'data.csv'}, column 'x': '1,200' is read as 1200."]
    assert list(read(tmp_path, column_x(["1,200", "900"], ";")).x) == [1.2, 900]
    assert list(read(tmp_path, column_x(["1.200", "900"])).x) == [1.2, 900]


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbooks_numeric_cells_have_no_thousands(tmp_path, decimal):
    frame = pd.DataFrame({"x": [1.234, 2.345], "mixed": [1.234, "2,5"], "text": ["1.200,5", "7,5"]})
    frame.to_excel(tmp_path / "data.xlsx", index=False)
    expected = frame.assign(mixed=[1.234, 2.5], text=[1200.5, 7.5])
    assert_frame_equal(load(tmp_path / "data.xlsx", decimal=decimal), expected)


@given(
    amount=st.decimals(0, 10**12, places=2) | st.integers(0, 10**15).map(Decimal),
    mark=st.sampled_from(".,"),
    group=st.sampled_from(["", "mark", " ", "\N{NARROW NO-BREAK SPACE}", "'"]),
    form=st.sampled_from(
        ["{}", "{}%", "${}", "€ {}", "{} €", "R$ {}", "-{}", "-${}", "$-{}", "({})", "(£{})"]
    ),
)
def test_a_written_number_is_read_back(amount, mark, group, form):
    group = numerals.OTHER_MARK[mark] if group == "mark" else group
    digits = f"{amount:,f}".translate({ord(","): group, ord("."): mark})
    sign = -1 if "-" in form or "(" in form else 1
    assert numerals.values(pa.array([form.format(digits)]), mark)[0] == sign * float(amount)


@given(st.lists(st.text("0123.,e+- '$%()", max_size=7), min_size=30, max_size=30), st.sampled_from(".,"))
def test_the_grammar_agrees_with_python_on_bare_numbers(cells, mark):
    for cell, value in zip(cells, numerals.values(pa.array(cells), mark), strict=True):
        bare = numerals.plain(pa.array([cell]), mark)
        if bare is not None:
            assert value == bare[0] == float(cell.replace(mark, "."))
        elif set(cell) <= set(f"0123e+-{mark}"):
            assert np.isnan(value)


CODED = pd.DataFrame({"x": [1.5, -200, np.nan, -99.9], "g": ["NA", "EU", "unknown", "-200.0"]})
WRITERS = {
    "data.csv": lambda frame, path: frame.to_csv(path, index=False, na_rep="NA"),
    "commas.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "data.parquet": lambda frame, path: frame.astype({"x": "float32"}).to_parquet(path),
    "data.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "data.dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "data.sav": lambda frame, path: pyreadstat.write_sav(frame, str(path)),
    "data.xpt": lambda frame, path: pyreadstat.write_xport(frame, str(path), file_format_version=5),
}


@pytest.mark.parametrize("name", WRITERS)
def test_declared_codes_in_every_format(tmp_path, name):
    WRITERS[name](CODED, tmp_path / name)
    found = load(tmp_path / name, missing=("-200", "-99.9", "Unknown"))
    expected = {"x": [1.5, np.nan, np.nan, np.nan], "g": pd.Categorical(["NA", "EU", None, None])}
    assert_frame_equal(found, pd.DataFrame(expected))


def test_a_code_needs_no_unit(tmp_path):
    found = read(tmp_path, column_x(["5%", "-200.0", "n.d.", "7%"]), missing=("-200", "n.d."))
    assert_array_equal(found.x, [5, np.nan, np.nan, 7])


def test_notes_give_the_codes_as_written(tmp_path):
    path = saved(tmp_path, "x,g,y\n-200.0,NA,1\nn/a,NA,2\nn/a,EU,3\n,EU,4\n5,EU,5\n")
    x, g = select(path).notes
    assert x.endswith("'x': 3 cells are read as missing: 'n/a' (2), empty (1).")
    assert "'g': 2 cells are read as missing: 'NA' (2)." in g and '--missing ""' in g
    x, g = select(path, missing=("-200",)).notes
    assert "4 cells" in x and "'-200.0' (1)" in x
    assert "'NA' is a level" in g
    assert len(select(path, missing=("",)).notes) == 1


def test_the_notes_of_a_wide_file_are_few(tmp_path):
    frame = pd.DataFrame([[1] * 30, [None] * 30]).add_prefix("x").assign(g=["EU", None])
    notes = select(saved(tmp_path, frame.to_csv(index=False, na_rep="NA"))).notes
    assert len(notes) == 11 and "'g'" in notes[0]
    assert notes[-1].endswith("21 more of the columns: 21 cells are read as missing: 'NA' (21).")


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("XZ", lzma)])
def test_compressed_files(tmp_path, suffix, module):
    content = module.compress(FORMS["UTF-16"])
    assert_frame_equal(load(saved(tmp_path, content, f"data.csv.{suffix}")), CLEAN)
    with pytest.raises(ValueError, match=f"cannot be read as a .{suffix} file"):
        load(saved(tmp_path, content[:-20], f"data.csv.{suffix}"))


def test_a_zip_file_holds_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        archive.writestr("data/", "")
        archive.writestr("__MACOSX/data/._data.parquet", "\0")
        archive.writestr("data/README.txt", "About the data")
        archive.writestr("data/data.parquet", CLEAN.to_parquet())
    assert_frame_equal(load(tmp_path / "data.zip"), CLEAN)
    with zipfile.ZipFile(tmp_path / "data.zip", "a") as archive:
        archive.writestr("other.csv", TEXT)
    with pytest.raises(ValueError, match=r"one table.*other\.csv"):
        load(tmp_path / "data.zip")


@pytest.mark.parametrize("name", ["data.csv", "data.xlsx"])
def test_no_header(tmp_path, name):
    CLEAN.to_csv(tmp_path / "data.csv", index=False, header=False)
    CLEAN.to_excel(tmp_path / "data.xlsx", index=False, header=False)
    assert_frame_equal(load(tmp_path / name, has_header=False), CLEAN.set_axis(["V1", "V2", "V3"], axis=1))


def test_sas():
    """The file is this frame, written by ReadStat."""
    expected = {"x": [0, 1.5, np.nan, np.nan, 2.25, 0.1], "kind": pd.Categorical([*"ué", None, *"uvv"])}
    found = load(REFERENCE / "small.sas7bdat.gz", missing=("-200",))
    assert_frame_equal(found, pd.DataFrame(expected), check_exact=True)


def test_sas_transport_keeps_zeros_and_its_last_rows(tmp_path):
    frame = pd.DataFrame({"x": [0, 1.5, np.nan, 2], "k": [1.0, 2, 1, 9], "g": ["a" * 20, "b", "b", "b"]})
    WRITERS["data.xpt"](frame, tmp_path / "data.xpt")
    assert_frame_equal(load(tmp_path / "data.xpt"), frame.astype({"g": "category"}), check_exact=True)


@pytest.mark.parametrize("name", ["data.dta", "data.sav"])
def test_value_labels(tmp_path, name):
    frame = pd.DataFrame({"size": [2.0, 1, 9, np.nan], "age": [30.0, 99, 41, 52], "twice": [1.0, 2, 3, 1]})
    labels = {
        "size": {1: "small", 2: "large", 9: "refused"},
        "age": {99: "not asked"},
        "twice": {1: "a", 2: "other", 3: "other"},
    }
    path = tmp_path / name
    if name == "data.dta":
        frame.to_stata(path, write_index=False, value_labels=labels)
    else:
        pyreadstat.write_sav(frame, str(path), variable_value_labels=labels)
    expected = frame.assign(
        size=pd.Categorical(["large", "small", "refused", None], ["small", "large", "refused"]),
        twice=pd.Categorical(["a", "other (2)", "other (3)", "a"]),
    )
    assert_frame_equal(load(path), expected)
    assert "99 is 'not asked'" in select(path).notes[1]
    declared = load(path, missing=("9", "not asked"))
    assert list(declared["size"].cat.categories) == ["small", "large"]
    assert_array_equal(declared.age, [30, np.nan, 41, 52])
    assert_array_equal(load(path, {"size": Use.NUMBERS})["size"], frame["size"])


def test_spss_declares_its_own_missing_values_and_needs_an_extra(tmp_path, monkeypatch):
    path = tmp_path / "data.sav"
    pyreadstat.write_sav(pd.DataFrame({"x": [1.0, 9, 2]}), str(path), missing_ranges={"x": [9]})
    assert_array_equal(load(path).x, [1, np.nan, 2])
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(ValueError, match="pip install pyreadstat"):
        load(path)


def test_the_types_of_parquet(tmp_path):
    stored = {
        "whole": pd.array([1, None, 3], "Int8"),
        "exact": [Decimal("1.25"), None, Decimal(2)],
        "flag": [True, None, False],
        "text": ["1.5", None, " 2 "],
        "g": pd.Categorical(["NA", "EU", None], ["NA", "EU", "AS"]),
        "lists": [[1], None, [1]],
    }
    pd.DataFrame(stored).to_parquet(tmp_path / "data.parquet")
    expected = {
        "whole": [1, np.nan, 3],
        "exact": [1.25, np.nan, 2],
        "flag": [1, np.nan, 0],
        "text": [1.5, np.nan, 2],
        "g": pd.Categorical(["NA", "EU", None], ["NA", "EU"]),
        "lists": pd.Categorical(["[1]", None, "[1]"]),
    }
    assert_frame_equal(load(tmp_path / "data.parquet"), pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("levels", "rows", "refused"),
    [(20, 30, False), (21, 41, True), (21, 42, False), (100, 500, False), (101, 500, True)],
)
def test_huge_factors(tmp_path, levels, rows, refused):
    cells = [f"car {row % levels}" for row in range(rows)]
    if refused:
        with pytest.raises(
            ValueError, match=f"'x' would be a factor of {levels} levels.*--drop x.*--factor x"
        ):
            read(tmp_path, column_x(cells))
    assert list(read(tmp_path, column_x(cells), {"x": Use.FACTOR} if refused else {}).x) == cells


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["10.0", "2.0", "-1.0"], ["-1", "2", "10"]),
        (["7", "10", "007"], ["007", "7", "10"]),
        (["1.10", "1.1", "1.0"], ["1.0", "1.1", "1.10"]),
        (["9007199254740993", "9007199254740992"], ["9007199254740992", "9007199254740993"]),
        (["3+", "1", "2"], ["1", "2", "3+"]),
        ([10.0, 2.0, 0.5], ["0.5", "2", "10"]),
        (np.array([0.1, 2], "float32"), ["0.1", "2"]),
    ],
)
def test_codes_as_levels(tmp_path, cells, levels):
    name = "data.csv" if isinstance(cells[0], str) else "data.parquet"
    content = column_x(cells) if name == "data.csv" else pd.DataFrame({"x": cells}).to_parquet()
    found = load(saved(tmp_path, content, name), {"x": Use.FACTOR}).x
    assert list(found.cat.categories) == levels
    assert [level.removesuffix(".0") for level in found] == [str(cell).removesuffix(".0") for cell in cells]


def test_real_files(public):
    def frame(name):
        return load(public / name, dict.fromkeys(table.read(public / name).names, Use.ANYTHING))

    assert_frame_equal(
        frame("as_saved/winequality-red-decimal-comma.csv").drop(columns="Id"),
        frame("as_saved/winequality-red.csv"),
    )
    assert_frame_equal(frame("as_saved/case1_bodyfat.txt"), frame("bodyfat.csv"))
    assert_frame_equal(
        frame("as_saved/prostate.data").drop(columns="train"), frame("prostate.csv").drop(columns="train")
    )
    assert list(frame("as_saved/Advertising.csv")) == ["TV", "Radio", "Newspaper", "Sales"]
