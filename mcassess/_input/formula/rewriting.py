"""Rewrite the Python code within a formula, so that it can be run on any frame.

Each column becomes a safe identifier, whatever its name, and operators are wrapped in the helpers of
`running`, so that they treat flags and missing values as R does.
"""

import ast
import builtins
import copy
import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..._basics import checks
from .expressions import Expression, Reading
from .functions import FUNCTIONS, spelling_of

_TEXT_OR_BACKTICKS = re.compile(r"""(?P<text>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`(?P<name>[^`]*)`""")
_PLACEHOLDER = re.compile(r"_quoted_(\d+)_")
_FACTORS = ("C", "factor")
_SHIFTS = ("lag", "shift")
_FOR_MISSING = ("fillna", "isna", "isnan", "isnull", "nan_to_num", "notna", "notnull")
_INEXACT = (*_SHIFTS, *_FOR_MISSING, "diff", "rolling")  # which need NaN for a missing value
_TESTS = (  # which, like comparisons, give an answer for NaN
    *("eq", "ne", "lt", "le", "gt", "ge", "between", "isin", "digitize", "isclose"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("logical_and", "logical_or", "logical_not", "logical_xor"),
    *("contains", "startswith", "endswith", "match", "fullmatch"),
)
_CONDITIONS = "Join conditions with & or |, each in brackets, as in I((x > 0) & (x < 1))."


class _Unquoted(NamedTuple):
    """Code with a placeholder for each name in `backticks`, which Python would not parse."""

    text: str
    names: list[str]  # by the number of the placeholder


def expression_of(text: str, columns: Collection[str]) -> Expression:
    unquoted = _unquoted(text)
    try:
        tree = ast.parse(unquoted.text, mode="eval")
    except SyntaxError:
        raise ValueError(_not_python(text)) from None
    name = _requoted(ast.unparse(tree), unquoted.names)
    rewriter = _Rewriter(columns, unquoted.names)
    code = ast.unparse(rewriter.visit(tree))
    return Expression(
        name=name,
        code=code,
        readings=tuple(rewriter.readings),
        declared=frozenset(rewriter.declared),
        may_lack=frozenset(rewriter.may_lack),
    )


def _unquoted(text: str) -> _Unquoted:
    names = [match["name"] for match in _TEXT_OR_BACKTICKS.finditer(text) if not match["text"]]

    def placeholder(match: re.Match) -> str:
        return match["text"] or f" _quoted_{names.index(match['name'])}_ "

    return _Unquoted(_TEXT_OR_BACKTICKS.sub(placeholder, text).strip(), names)


def _requoted(text: str, names: list[str]) -> str:
    """With backticks only where a name needs them."""

    def quoted(match: re.Match) -> str:
        name = names[int(match[1])]
        return name if name.isidentifier() else f"`{name}`"

    return _PLACEHOLDER.sub(quoted, text)


def _not_python(text: str) -> str:
    spelling = spelling_of(text.partition("(")[0])
    if spelling is not None:
        return f"{text} is not understood. Write {spelling}."
    return f"{text} is not valid Python. Put `backticks` around names that are keywords or hold symbols."


def called_name(node: ast.AST) -> str | None:
    """The last name in f(...), np.f(...) or x.f(...)."""
    if not isinstance(node, ast.Call):
        return None
    return getattr(node.func, "id", None) or getattr(node.func, "attr", None)


def _helper(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name), list(arguments), [])


def _owner(call: ast.Call) -> list[ast.expr]:
    """The x of x.f() or x.str.f(). Nothing for a function."""
    owner = getattr(call.func, "value", None)
    if isinstance(owner, ast.Attribute) and owner.attr == "str":
        owner = owner.value
    return [] if owner is None or ast.unparse(owner) == "np" else [owner]


def _ufunc_called(call: ast.Call) -> np.ufunc | None:
    """Refuses a surplus argument, which NumPy would take as the place to write its result."""
    name = called_name(call) or ""
    if _owner(call):
        return None
    function = FUNCTIONS.get(name) if isinstance(call.func, ast.Name) else getattr(np, name, None)
    if not isinstance(function, np.ufunc):
        return None
    if len(call.args) > function.nin:
        remedy = "For another base, write I(log(x) / log(2))." if name == "log" else "Leave the rest out."
        raise ValueError(f"{name} is given {len(call.args)} arguments, but takes {function.nin}. {remedy}")
    return function


def _works_on_floats(ufunc: np.ufunc) -> bool:
    """Whether it takes doubles to a double, which NumPy writes as dd->d."""
    return "d" * ufunc.nin + "->d" in ufunc.types


def _could_be_integers(node: ast.AST) -> bool:
    """Powers may overflow, and some functions need NaN."""
    return not any(isinstance(part, ast.Pow) or called_name(part) in _INEXACT for part in ast.walk(node))


class _Rewriter(ast.NodeTransformer):
    """Resolves names and wraps operators. It notes what an `Expression` holds of its columns."""

    def __init__(self, columns: Collection[str], quoted: list[str]) -> None:
        self._columns = columns
        self._quoted = quoted
        self._local_names: set[str] = set()  # of lambdas and comprehensions
        self._exact = False  # while within C()
        self._lagged = False  # while within a lag
        self.readings: list[Reading] = []
        self.declared: set[str] = set()
        self.may_lack: set[str] = set()

    def visit_Expression(self, node: ast.Expression) -> ast.AST:
        for part in ast.walk(node):
            if isinstance(part, ast.arg):
                self._local_names.add(part.arg)
            elif isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                self._local_names.add(part.id)
        return self.generic_visit(node)

    def _column_named_by(self, node: ast.AST) -> str | None:
        """For `a b`, Q("a b"), and a or a.b where the data have such a column."""
        if isinstance(node, ast.Name) and (placeholder := _PLACEHOLDER.fullmatch(node.id)):
            return checks.one_of("formula", self._quoted[int(placeholder[1])], self._columns)
        if isinstance(node, ast.Call) and called_name(node) == "Q" and len(node.args) == 1:
            return checks.one_of("formula", getattr(node.args[0], "value", None), self._columns)
        if isinstance(node, ast.Name | ast.Attribute):
            name = ast.unparse(node)
            if name in self._columns and name not in self._local_names:
                return name
        return None

    def _columns_within(self, node: ast.AST) -> list[str]:
        return [column for part in ast.walk(node) if (column := self._column_named_by(part))]

    def visit(self, node: ast.AST) -> ast.AST:
        column = self._column_named_by(node)
        if column is None:
            return super().visit(node)
        reading = Reading(column, exact=self._exact and not self._lagged, lagged=self._lagged)
        if reading not in self.readings:
            self.readings.append(reading)
        return ast.Name(f"_column_{self.readings.index(reading)}")

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id.isupper() and spelling_of(node.id) and node.id not in FUNCTIONS:
            raise ValueError(f"{node.id} is unknown. Write {spelling_of(node.id)}.")
        if not self._is_known(node.id):
            checks.one_of("formula", node.id, self._columns)
        return node

    def _is_known(self, name: str) -> bool:
        return name in self._local_names or name in FUNCTIONS or hasattr(builtins, name)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if ast.unparse(node.value) == "np" and hasattr(np, node.attr):  # even beside a column named np
            return node
        return self.generic_visit(node)

    def _callee(self, node: ast.expr) -> ast.expr:
        """A column may share its name with a function."""
        if isinstance(node, ast.Attribute):
            return self.visit_Attribute(node)  # type: ignore[return-value]
        if not isinstance(node, ast.Name):
            return self.visit(node)  # type: ignore[return-value]
        if not self._is_known(node.id):
            spelling = spelling_of(node.id) or "one of NumPy's, such as np.log"
            raise ValueError(f"There is no function {node.id}. Write {spelling}.")
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = called_name(node)
        exact_outside = self._exact
        lagged_outside = self._lagged
        if name in _SHIFTS:
            self._lagged = True
        if name in _FACTORS and node.args:
            self._exact = _could_be_integers(node)
            if (column := self._column_named_by(node.args[0])) is not None:
                self.declared.add(column)
        if name in _FOR_MISSING:
            self.may_lack.update(self._columns_within(node))
        ufunc = _ufunc_called(node)
        node.func = self._callee(node.func)
        node.args = [self.visit(argument) for argument in node.args]  # type: ignore[misc]
        if ufunc is not None and _works_on_floats(ufunc):
            node.args = [self._as_numbers(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]  # type: ignore[misc]
        self._exact = exact_outside
        self._lagged = lagged_outside
        if name not in _TESTS:
            return node
        return self._test(node, [*_owner(node), *node.args])

    def _as_numbers(self, node: ast.expr) -> ast.expr:
        return _helper("_numbers" if self._exact else "_reals", node)

    def _test(self, node: ast.expr, operands: list[ast.expr]) -> ast.AST:
        """A test of a missing value is missing. Under a lag it must be NaN, so as to move with it."""
        return _helper("_blank_missing" if self._lagged else "_note_missing", node, *copy.deepcopy(operands))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) > 1 and self._reads_a_column(node):
            raise ValueError(f"its comparisons cannot be chained. {_CONDITIONS}")
        self.generic_visit(node)
        return self._test(node, [node.left, *node.comparators])

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        if self._reads_a_column(node):
            raise ValueError(f"'and' and 'or' do not work on columns. {_CONDITIONS}")
        return self.generic_visit(node)

    def _reads_a_column(self, node: ast.AST) -> bool:
        """Outside any lambda or comprehension, which may well work on single values."""
        return not self._local_names and bool(self._columns_within(node))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.BitXor):
            return _helper("_either", node.left, node.right)
        if isinstance(node.op, ast.BitAnd | ast.BitOr):
            flags = ast.BinOp(_helper("_flags", node.left), node.op, _helper("_flags", node.right))
            return self._test(flags, [node.left, node.right])
        return ast.BinOp(self._as_numbers(node.left), node.op, self._as_numbers(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Invert):
            return self._test(ast.UnaryOp(node.op, _helper("_flags", node.operand)), [node.operand])
        return ast.UnaryOp(node.op, self._as_numbers(node.operand))
