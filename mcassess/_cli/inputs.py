"""From a file and a command's options to the first arguments of a call."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from . import table


@dataclass(frozen=True)
class Source:
    """How to read the data, and a test file like them."""

    target: str | None
    formula: str | None
    drop: list[str]
    groups: str | None
    weights: str | None
    sheet: str | None
    decimal: str | None

    def read(self, path: Path) -> tuple[tuple[Any, Any], dict[str, Any], pd.DataFrame]:
        """The arguments, the options that name columns, and the predictors."""
        if (self.target is None) == (self.formula is None):
            raise ValueError("Give either --target NAME or --formula TEXT.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal {self.decimal} is not allowed: give . or ,")
        found = table.read(path, self.sheet, self.decimal)
        dropped = [found.name("--drop", name) for name in split_names(self.drop, found.frame.columns)]
        named = {"target": self.target, "groups": self.groups, "weights": self.weights}
        special = {key: found.name(f"--{key}", name) for key, name in named.items() if name is not None}
        for key, name in special.items():
            if name in dropped:
                raise ValueError(f"{name!r} is both dropped and given as --{key}. Take it from one of them.")
        used = [
            name
            for name in found.frame
            if name not in dropped and (name in special.values() or self._reads(name))
        ]
        declared = [
            name for name in used if self.formula and re.search(rf"C\(\s*`?{re.escape(name)}\b", self.formula)
        ]
        frame, target = (
            found.checked(used, [*declared, *filter(None, [special.get("groups")])]),
            special.pop("target", None),
        )
        if target is not None and frame[target].dtype.kind not in "fiub":
            raise ValueError(
                f"--target {target!r} holds text, such as {frame[target].dropna().iloc[0]!r}. "
                f"Choose a numeric column."
            )
        arguments = (frame, target) if self.formula is None else (self.formula, frame)
        return arguments, special, frame.drop(columns=list(special.values()))

    def _reads(self, name: str) -> bool:
        if self.formula is None:
            return True
        return bool(
            re.search(rf"(?<![\w.`)\]])\.(?![\w.])|(?<![\w.]){re.escape(name)}(?![\w.])", self.formula)
        )

    def read_test(self, path: Path, like: pd.DataFrame) -> pd.DataFrame:
        found = table.read(path, None, self.decimal)
        names = [found.name("--test", name) for name in like]
        return found.checked(names, [name for name in names if like[name].dtype.kind not in "fiub"])


def split_names(given: list[str], known: Any = ()) -> list[str]:
    """A repeated option may also list names with commas, unless the whole is a name."""
    return [name.strip() for item in given for name in ([item] if item in known else item.split(","))]
