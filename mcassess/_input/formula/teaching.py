"""Fix in an expression's code whatever it takes from many rows, such as a mean or a spline's knots."""

import ast
import functools
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from . import values as by_row
from .functions import FUNCTIONS
from .rewriting import called_name
from .running import evaluated

_WITH_OWN_VARIABLES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class TaughtCode(NamedTuple):
    """Code that has names for the `constants` that were learnt."""

    text: str
    constants: dict[str, Any]


def teach(code: str, columns: dict[str, pd.Series], kept: np.ndarray) -> TaughtCode:
    """From the rows that `kept` flags."""
    teacher = _Teacher(columns, kept)
    tree = teacher.visit(ast.parse(code, mode="eval"))
    return TaughtCode(ast.unparse(tree), teacher.constants)


@dataclass(frozen=True)
class _TaughtFunction:
    """One of formulaic's stateful functions, such as bs or scale, with its state."""

    function: str
    state: dict
    stand_in: Any  # one row's argument, for rows that have none

    @classmethod
    def on(cls, kept: np.ndarray, function: str, data: Any, *arguments: Any, **keywords: Any) -> Self:
        table = by_row.as_table(data)
        known = np.isfinite(table).all(1) if table.dtype.kind == "f" else ~by_row.missing_rows(data)
        rows = np.flatnonzero(kept & known)
        if not len(rows):
            raise ValueError(f"the argument of {function} is missing in every row")
        taught = cls(function, state={}, stand_in=table[rows[0], 0])
        with np.errstate(over="raise"):  # an infinite scale would turn every value into 0
            taught(by_row.take(data, rows), *arguments, **keywords)  # formulaic fills an empty state
        return taught

    def __call__(self, data: Any, *arguments: Any, **keywords: Any) -> Any:
        if self.function == "bs":
            keywords.setdefault("extrapolation", "extend")  # as R does
        function = functools.partial(FUNCTIONS[self.function], _state=self.state)
        missing = by_row.missing_rows(data)
        if not missing.any() or by_row.as_table(data).shape[1] > 1:
            return function(data, *arguments, **keywords)
        filled = pd.Series(np.where(missing, self.stand_in, by_row.as_table(data)[:, 0]))
        return by_row.blanked(function(filled, *arguments, **keywords), missing)


class _Teacher(ast.NodeTransformer):
    """Replaces whatever sums up many rows, such as x.mean() or a spline's knots, by what it gives now."""

    def __init__(self, columns: dict[str, pd.Series], kept: np.ndarray) -> None:
        self._columns = columns
        self._kept = kept
        self.constants: dict[str, Any] = {}

    @cached_property
    def _kept_columns(self) -> dict[str, pd.Series]:
        """A copy, which most code has no need of."""
        return by_row.take(self._columns, np.flatnonzero(self._kept))

    def _constant(self, value: Any) -> ast.Name:
        name = f"_constant_{len(self.constants)}"
        self.constants[name] = value
        return ast.Name(name)

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, _WITH_OWN_VARIABLES):  # whose values vary within the code
            return node
        self.generic_visit(node)
        if not isinstance(node, ast.Call | ast.Subscript):
            return node
        name = called_name(node) or ""
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            if getattr(FUNCTIONS.get(name), "__is_stateful_transform__", False):
                node.func = self._constant(self._taught(name, node))
                return node
            if name in FUNCTIONS or name.startswith("_"):
                return node
        return self._constant_if_summary(node)

    def _constant_if_summary(self, node: ast.expr) -> ast.expr:
        """A summary is data that do not have a value for each row."""
        count = int(self._kept.sum())
        value = evaluated(node, self._kept_columns | self.constants, count).values
        is_data = np.isscalar(value) or isinstance(value, np.ndarray | pd.Series | pd.Timestamp | list)
        return self._constant(value) if is_data and not by_row.has_rows(value, count) else node

    def _taught(self, function: str, call: ast.Call) -> _TaughtFunction:
        """Runs the call with its own arguments, but with `_TaughtFunction.on` as the function."""
        lesson = ast.Call(ast.Name("_teach"), call.args, call.keywords)
        names = self._columns | self.constants
        names["_teach"] = functools.partial(_TaughtFunction.on, self._kept, function)
        return evaluated(lesson, names, len(self._kept)).values
