"""Numbers as people write them: 1.5, 1,5, 45%, ($5.00), 1 234.

The patterns go to pyarrow's RE2 alone, never through pandas, whose choice of engine varies by version.
"""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

type Text = pa.Array | pa.ChunkedArray

MARKS = (".", ",")
OTHER_MARK = {".": ",", ",": "."}

_MINUS = "\N{MINUS SIGN}"
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"
_SIGN = f"[-+{_MINUS}]"
_GAP = f"[{_SPACES}]*"
_UNIT = r"(?:%|[A-Z]{1,2}\$|\p{Sc}|CHF|EUR|GBP|USD)"


def matches(text: Text, pattern: str) -> np.ndarray:
    """Which cells hold the pattern. A null does not."""
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


@functools.cache
def _grammar(mark: str) -> str:
    """The pattern of a whole cell that is a number, with any sign, unit and separators of thousands."""
    separators = (OTHER_MARK[mark], _SPACES, _APOSTROPHES)
    wholes = [r"\d+", *(rf"[1-9]\d{{0,2}}(?:[{separator}]\d{{3}})+" for separator in separators)]
    if mark == ".":
        wholes.append(r"[1-9]\d?(?:,\d\d)+,\d{3}")  # lakhs and crores
    whole = "|".join(wholes)
    exponent = rf"[eE]{_SIGN}?\d+"
    digits = rf"(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:{exponent})?"
    signed = rf"(?:{_SIGN}?{digits}|\({digits}\))"
    forms = (
        rf"{signed}(?:{_GAP}{_UNIT})?",
        rf"{_UNIT}{_GAP}{signed}",
        rf"{_SIGN}{_GAP}{_UNIT}{_GAP}{digits}",
        rf"\((?:{_UNIT}{_GAP}{digits}|{digits}{_GAP}{_UNIT})\)",
        rf"{_SIGN}?(?i:inf(?:inity)?)",
    )
    return f"^(?:{'|'.join(forms)})$"


def valid(text: Text, mark: str) -> np.ndarray:
    """Which cells are numbers, if this is the decimal mark."""
    return matches(text, _grammar(mark))


def valid_somehow(text: Text) -> np.ndarray:
    """Which cells are numbers under either decimal mark."""
    return valid(text, ".") | valid(text, ",")


def resembling(text: Text) -> np.ndarray:
    """Which cells are made of a number's parts, even if wrongly, as 1,23,4 is."""
    digits = rf"[\d.,{_SPACES}{_APOSTROPHES}]*\d"
    return matches(text, rf"^[(+-]?{_UNIT}?{_GAP}{_SIGN}?{digits}{_GAP}{_UNIT}?\)?$")


def plain(text: Text, mark: str) -> np.ndarray | None:
    """The correctly rounded values, with NaN for nulls; None unless every cell is a bare number.

    This is the only conversion of a file's text to floats. Every other spelling is made bare first.
    """
    if mark == ",":
        if pc.any(pc.match_substring(text, ".")).as_py():
            return None
        text = pc.replace_substring(text, ",", ".")
    try:
        return text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def values(text: Text, mark: str) -> np.ndarray:
    """Each cell's number without its unit, or NaN if it is not a number."""
    text = pc.if_else(valid(text, mark), text, None)
    text = pc.replace_substring_regex(text, f"{_UNIT}|[){OTHER_MARK[mark]}{_SPACES}{_APOSTROPHES}]", "")
    text = pc.replace_substring_regex(text, f"[({_MINUS}]", "-")
    found = plain(text, mark)
    assert found is not None  # the grammar leaves nothing else
    return found


def lenient_values(text: Text, mark: str) -> np.ndarray:
    """As `values`, but a cell that is a number only under the other mark is read so."""
    found = values(text, mark)
    return np.where(np.isnan(found), values(text, OTHER_MARK[mark]), found)


def units(text: Text) -> np.ndarray:
    """Each cell's percent sign or currency, or "" if it has none."""
    found = pc.struct_field(pc.extract_regex(text, f"(?P<unit>{_UNIT})"), "unit")
    return found.fill_null("").to_numpy(zero_copy_only=False)


def spelled(value: object) -> str:
    """A stored value as a person would write it: 2, not 2.0."""
    text = str(value)
    return text.removesuffix(".0") if isinstance(value, float | np.floating) else text
