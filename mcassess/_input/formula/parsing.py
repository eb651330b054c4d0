"""A formula's text as a response and terms."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import formulaic
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Term, Token

from ..._basics import checks
from .expressions import Expression
from .keys import numbered_key, spelled_out
from .operators import AS_ARITHMETIC, OperatorCheck
from .rewriting import expression_of

_BARE_FACTORS = ("C(_column_0)", "factor(_column_0)")
_ACCESSOR = re.compile(r"\.(dt|cat)\.\w+$")  # as in date.dt.year, which formulaic takes for one name


@dataclass(frozen=True)
class Formula:
    """The factors of `terms`, which may include the intercept, are keys of `variables`."""

    text: str
    response: Expression
    terms: tuple[Term, ...]
    variables: dict[str, Expression]
    removed: frozenset[str]  # the columns of variables that a minus sign takes out

    @property
    def columns(self) -> set[str]:
        """All that it reads."""
        return {name for variable in (self.response, *self.variables.values()) for name in variable.columns}

    @property
    def computed(self) -> set[str]:
        """The columns that its code reads, other than by a bare C(name)."""
        variables = (self.response, *self.variables.values())
        coded = (variable for variable in variables if variable.code not in (None, *_BARE_FACTORS))
        return {name for variable in coded for name in variable.columns}

    @property
    def declared(self) -> set[str]:
        """The columns that C() makes factors."""
        return {name for variable in self.variables.values() for name in variable.declared}

    @property
    def plain_columns(self) -> list[str] | None:
        """Its terms, if each is a column as it stands."""
        has_code = any(variable.code is not None for variable in self.variables.values())
        if has_code or any(term.degree > 1 for term in self.terms):
            return None
        return [self.variables[term.factors[0].expr].name for term in self.terms if term.degree]

    def without_predictors(self) -> Self:
        return replace(self, terms=tuple(term for term in self.terms if not term.degree), variables={})


def parse(text: str, columns: Collection[str], reserved: Collection[str] = ()) -> Formula:
    """A dot stands for every column but the `reserved` ones and those that the response reads."""
    parser = _Parser(dict.fromkeys(columns), reserved)
    try:
        return parser.parse(text)
    except FormulaicError as error:
        reason = spelled_out(str(error).splitlines()[0], parser.variables)
        raise ValueError(
            f"The formula {text!r} cannot be used: {reason} Write it as 'y ~ a + b', "
            "with `backticks` around names that hold spaces or symbols."
        ) from None
    except ValueError as error:
        reason = str(error).removeprefix("formula: ")
        raise ValueError(f"The formula {text!r} cannot be used: {reason}") from None


def _tokens(text: str) -> list[Token]:
    """formulaic would cut x.shift(1).abs() in two."""
    tokens: list[Token] = []
    for token in tokenize(text):
        is_method = token.kind is Token.Kind.PYTHON and token.token.startswith(".")
        if is_method and tokens and tokens[-1].kind is Token.Kind.PYTHON:
            tokens[-1].token += token.token
        elif is_method and tokens and tokens[-1].kind is Token.Kind.NAME:
            tokens[-1] = Token(f"`{tokens[-1].token}`{token.token}", kind=Token.Kind.PYTHON)
        else:
            tokens.append(token)
    return tokens


class _Parser:
    """Reads one formula, and gives each of its variables a key."""

    def __init__(self, columns: Collection[str], reserved: Collection[str]) -> None:
        self._columns = columns
        self._reserved = reserved
        self._keys: dict[Expression, str] = {}
        self.variables: dict[str, Expression] = {}

    def _key(self, variable: Expression) -> str:
        key = self._keys.setdefault(variable, numbered_key(len(self._keys)))
        self.variables[key] = variable
        return key

    def _word(self, token: Token) -> str:
        """A variable's key, or the text of anything else."""
        text = token.token
        is_name = token.kind is Token.Kind.NAME
        is_accessor = is_name and text not in self._columns and _ACCESSOR.search(text)
        if token.kind is Token.Kind.PYTHON or is_accessor:
            return self._key(expression_of(text, self._columns))
        if is_name:
            return self._key(Expression.of_column(checks.one_of("formula", text, self._columns)))
        return "%in%" if text == "in" else text

    def parse(self, text: str) -> Formula:
        words = [self._word(token) for token in _tokens(text)]
        keyed = " ".join(words)
        left, tilde, right = keyed.partition("~")
        if not tilde or not left.strip() or "~" in right or "|" in keyed:
            raise ValueError("it needs one response and one model. Write it as 'y ~ a + b'.")
        response = self._response(left)

        outside_dot = {*self._reserved, *response.columns}
        dot = []
        if "." in words:
            dot = [self._key(Expression.of_column(name)) for name in self._columns if name not in outside_dot]
        context = {"__formulaic_variables_available__": dot, "__formulaic_variables_used_lhs__": []}
        tree = DefaultFormulaParser().get_ast(keyed, context=context)
        OperatorCheck(self.variables, outside_dot, context).refuse_idle(tree)
        parsed: Any = formulaic.Formula.from_spec(keyed, context=context)
        terms = tuple(parsed.rhs)

        used = {factor.expr for term in terms for factor in term.factors}
        variables = {key: variable for key, variable in self.variables.items() if key in used}
        _refuse_response_among(variables.values(), response)
        unused = (variable for key, variable in self.variables.items() if key not in used)
        removed = frozenset(name for variable in unused for name in variable.columns)
        return Formula(text, response, terms, variables, removed=removed.difference(response.columns))

    def _response(self, left: str) -> Expression:
        key = left.strip("() ")
        if key not in self.variables:
            written = spelled_out(left.strip(), self.variables).replace("^", "**")
            raise ValueError(f"its response is not one numeric column. {AS_ARITHMETIC.format(written)}")
        return self.variables[key]


def _refuse_response_among(predictors: Collection[Expression], response: Expression) -> None:
    """A change from a baseline may be fitted on that baseline, and a response on its own lags."""
    behind_response = set(response.columns_of_own_row)
    read = {name for variable in predictors for name in variable.columns_of_own_row}
    if response in predictors or (behind_response and behind_response <= read):
        raise ValueError(f"it has its response, {response.name}, among the predictors. Take it out.")
