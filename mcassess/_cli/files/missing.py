"""Which cells stand for a missing value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from . import numerals
from .numerals import Text

_USUAL = ("na", "n/a", "n.a.", "#n/a", "nan", "null", "<na>", ".", "?")
# In a factor these are more likely to be levels.
_USUAL_AMONG_NUMBERS = ("none", "missing", "-nan", "-", "--", "\N{EN DASH}", "\N{EM DASH}")
_MOST_CODES_SHOWN = 5


def _among(text: Text, words: Sequence[str]) -> np.ndarray:
    """Which cells are one of the words, in either case."""
    wanted = pc.ascii_lower(pa.array(words, pa.string()))
    return pc.is_in(pc.ascii_lower(text), wanted).to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Codes:
    """The codes of --missing. Among numbers they add to the usual words; in a factor they replace them."""

    given: tuple[str, ...]
    mark: str  # the file's decimal mark

    @cached_property
    def numbers(self) -> np.ndarray:
        """The values of the codes that are numbers."""
        found = numerals.lenient_values(pa.array(self.given, pa.string()), self.mark)
        return found[~np.isnan(found)]

    def words_among_numbers(self, text: Text) -> np.ndarray:
        """Which cells of a numeric column are missing, to judge by their spelling alone."""
        return _among(text, ("", *_USUAL, *_USUAL_AMONG_NUMBERS, *self.given))

    def among_values(self, values: np.ndarray) -> np.ndarray:
        """Which floats are a code. -99.9 in single precision is not the double -99.9, but is meant to be."""
        with np.errstate(over="ignore"):
            return np.isin(values, self.numbers.astype(values.dtype))

    def declared(self, text: Text) -> np.ndarray:
        """Which cells are empty or a given code, as a word or as a number."""
        found = _among(text, ("", *self.given))
        if len(self.numbers):
            found = found | self.among_values(numerals.lenient_values(text, self.mark))
        return found

    def among_levels(self, text: Text) -> np.ndarray:
        """Which cells of a factor are missing."""
        return self.declared(text) if self.given else _among(text, ("", *_USUAL))

    def advice(self, missing: Mapping[str, int], levels: Text) -> list[str]:
        """How to have a factor's codes read the other way."""
        said = []
        lost = ", ".join([repr(code) for code in missing if code][:_MOST_CODES_SHOWN])
        if lost and self.given:
            said.append(f"To keep {lost} as a level, take it out of --missing.")
        elif lost:
            said.append(f'To keep {lost} as a level, give --missing "", or --missing with the true codes.')
        if self.given and "" not in self.given:
            kept = levels.filter(pa.array(_among(levels, _USUAL))).to_pylist()
            said += [f"{word!r} is a level, since --missing does not list it." for word in kept]
        return said


def described(missing: Mapping[str, int]) -> str:
    """Such as: 3 cells are read as missing: 'NA' (2), empty (1)."""
    codes = sorted(missing, key=lambda code: -missing[code])
    parts = [f"{repr(code) if code else 'empty'} ({missing[code]})" for code in codes[:_MOST_CODES_SHOWN]]
    if len(codes) > _MOST_CODES_SHOWN:
        parts.append("...")
    total = sum(missing.values())
    count = "1 cell is" if total == 1 else f"{total} cells are"
    return f"{count} read as missing: {', '.join(parts)}."
