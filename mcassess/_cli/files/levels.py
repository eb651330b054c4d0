"""The names and the order of a factor's levels."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from . import numerals

_WHOLE = re.compile(r"([+-]?\d+)(?:[.,]00?)?")
_FRACTION = re.compile(r"[+-]?\d*,\d+")
_PLAIN_NUMBER = re.compile(r"0|-?[1-9]\d*|-?(0|[1-9]\d*)\.\d*[1-9]")  # one spelling for each value
_FLAGS = {"true": True, "false": False}


def _key(level: str) -> str:
    """What is left of a code when 2.0 is written 2, and 2,5 is written 2.5. 007 and 1.10 stay as they are."""
    if whole := _WHOLE.fullmatch(level):
        return whole[1]
    return level.replace(",", ".") if _FRACTION.fullmatch(level) else level


def tidied(levels: Sequence[str]) -> list[str]:
    """Whole numbers without the .0 that a program added. Among 1.1 and 1.10 it is part of the code."""
    if all(_WHOLE.fullmatch(level) for level in levels):
        return [_key(level) for level in levels]
    return list(levels)


def matched(levels: Sequence[str], known: Sequence[str]) -> list[str]:
    """A test file's levels as the training file spells them. New ones stay as they are."""
    counts = Counter(map(_key, known))
    by_key = {_key(level): level for level in known if counts[_key(level)] == 1}
    return [by_key.get(_key(level), level) for level in levels]


def ordered(levels: Sequence[str], mark: str) -> list[str]:
    """By value if all are numbers, and otherwise by their characters."""
    distinct = sorted(set(levels))
    values = numerals.lenient_values(pa.array(distinct, pa.string()), mark)
    if np.isnan(values).any():
        return distinct
    return [distinct[place] for place in values.argsort(kind="stable")]


def as_flags_or_numbers(factor: pd.Series, known: Sequence[str]) -> pd.Series:
    """As flags or as a factor of numbers, where that is what all the `known` levels spell."""
    if all(level.lower() in _FLAGS for level in known):
        return factor.astype(object).map(_flag, na_action="ignore")
    if all(_PLAIN_NUMBER.fullmatch(level) for level in known):
        return factor.cat.rename_categories(_numbers(list(factor.cat.categories)))
    return factor


def _flag(level: str) -> bool | str:
    return _FLAGS.get(level.lower(), level)


def _numbers(levels: list[str]) -> dict[str, float]:
    """For the levels that are plain numbers. Whole ones are integers, so that long codes stay exact."""
    plain = [level for level in levels if _PLAIN_NUMBER.fullmatch(level)]
    values = numerals.values(pa.array(plain, pa.string()), ".").tolist()
    return {level: value if "." in level else int(level) for level, value in zip(plain, values, strict=True)}


def distinct_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """Value labels by code. Codes that share a label stay apart."""
    counts = Counter(labels.values())
    return {code: label if counts[label] == 1 else f"{label} ({code})" for code, label in labels.items()}
