"""Files as people save them."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from mcassess._cli import table

CLEAN = pd.DataFrame(
    {
        "größe (m)": [1.5, 2.25, -3.0, 4e-7, 5.125, 0.1 + 0.2],
        "a.b": [1.0, np.nan, 3, 1200, 5, 6],
        "kind": ["u", "None", "u", np.nan, "None", "u"],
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


def read(tmp_path, content):
    path = tmp_path / "data.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    found = table.read(path)
    return found.checked(list(found.frame)).reset_index(drop=True)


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
        assert_frame_equal(table.read(tmp_path / name).frame.reset_index(drop=True), CLEAN, rtol=1e-15)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.replace("5.125", "5.l25"), r"'größe \(m\)', row 6: '5.l25' is not a number"),
        (TEXT.replace("1200.0", '"1,200"'), "'a.b', row 5: '1,200'.*decimal"),
        ("x;y\n1,5;1.200\n2,5;900\n", "'y', row 2: '1.200'.*decimal"),
        ("x,y\n5%,1\n6%,2\n5%,3\n", "'x', row 2"),
        (TEXT.replace("-3.0", "Inf"), "row 4.*infinite"),
        (CLEAN.assign(name=list("abcdef")).to_csv(index=False), "'name' looks like an identifier.*--drop"),
        (CLEAN.assign(Id=range(6)).to_csv(index=False), "'Id' looks like an identifier.*--drop"),
        (CLEAN.assign(day=["01/02/2024", "02/02/2024"] * 3).to_csv(index=False), "'day' holds dates.*--drop"),
        (TEXT.replace("a.b", "kind"), "more than one column named 'kind'"),
        (TEXT.replace("5.125,5.0,None", "5,125,5.0,None"), "row 6.*extra separator"),
        ("1,2\n3,4\n5,6\n", "header"),
        ("x,y\n", "no rows"),
        ("", "empty"),
    ],
)
def test_mistakes_are_located(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


def test_real_files(public):
    def frame(name):
        return table.read(public / name).frame.reset_index(drop=True)

    assert_frame_equal(
        frame("as_saved/winequality-red-decimal-comma.csv").drop(columns="Id"),
        frame("as_saved/winequality-red.csv"),
    )
    assert_frame_equal(frame("as_saved/case1_bodyfat.txt"), frame("bodyfat.csv"))
    assert_frame_equal(
        frame("as_saved/prostate.data").drop(columns="train"), frame("prostate.csv").drop(columns="train")
    )
    assert list(frame("as_saved/Advertising.csv")) == ["TV", "Radio", "Newspaper", "Sales"]
