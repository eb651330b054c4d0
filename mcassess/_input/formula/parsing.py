"""A formula's text as a response and terms.

formulaic tells variables apart by their text, and so would take a column named 1 for the intercept.
It is therefore given the formula with a key in the place of each variable.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import formulaic
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos import tokenize
from formulaic.parser.types import ASTNode, Term, Token

from ..._basics import checks
from .expressions import Expression

_KEY = re.compile(r"_variable_\d+_")
_BARE_FACTORS = ("C(_column_0)", "factor(_column_0)")
_AS_ARITHMETIC = "For arithmetic, write it within I(), as in I({})."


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


def spelled_out(text: str, variables: dict[str, Expression]) -> str:
    """With each key replaced by its variable's name."""
    return _KEY.sub(lambda key: variables[key[0]].name if key[0] in variables else key[0], text)


def term_name(term: Term, variables: dict[str, Expression]) -> str:
    names = []
    for factor in term.factors:
        name = spelled_out(factor.expr, variables)
        is_column = factor.expr in variables and variables[factor.expr].code is None
        names.append(f"`{name}`" if is_column and ":" in name else name)
    return ":".join(names)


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
        self._outside_dot = set(reserved)
        self._keys: dict[Expression, str] = {}
        self._context: dict[str, Any] = {}
        self.variables: dict[str, Expression] = {}

    def _key(self, variable: Expression) -> str:
        key = self._keys.setdefault(variable, f"_variable_{len(self._keys)}_")
        self.variables[key] = variable
        return key

    def _word(self, token: Token) -> str:
        if token.kind is Token.Kind.NAME:
            if token.token not in self._columns and re.search(r"\.(dt|cat)\.\w+$", token.token):
                return self._key(Expression.of_code(token.token, self._columns))
            return self._key(Expression.of_column(checks.one_of("formula", token.token, self._columns)))
        if token.kind is Token.Kind.PYTHON:
            return self._key(Expression.of_code(token.token, self._columns))
        return "%in%" if token.token == "in" else token.token

    def parse(self, text: str) -> Formula:
        words = [self._word(token) for token in _tokens(text)]
        keyed = " ".join(words)
        left, tilde, right = keyed.partition("~")
        if not (tilde and left.strip()) or "~" in right or "|" in keyed:
            raise ValueError("it needs one response and one model. Write it as 'y ~ a + b'.")
        response = self._response(left)
        self._outside_dot.update(response.columns)
        dot = [name for name in self._columns if "." in words and name not in self._outside_dot]
        self._context["__formulaic_variables_available__"] = [self._key(Expression.of_column(c)) for c in dot]
        self._context["__formulaic_variables_used_lhs__"] = []

        tree = DefaultFormulaParser().get_ast(keyed, context=self._context)
        self._refuse_idle_parts(tree)
        formula: Any = formulaic.Formula.from_spec(keyed, context=self._context)
        terms = tuple(formula.rhs)
        used = {factor.expr for term in terms for factor in term.factors}
        variables = {key: variable for key, variable in self.variables.items() if key in used}
        _refuse_response_among(variables.values(), response)
        unused = (variable for key, variable in self.variables.items() if key not in used)
        removed = frozenset(name for variable in unused for name in variable.columns)
        return Formula(text, response, terms, variables, removed.difference(response.columns))

    def _response(self, left: str) -> Expression:
        key = left.strip("() ")
        if key not in self.variables:
            written = spelled_out(left.strip(), self.variables).replace("^", "**")
            raise ValueError(f"its response is not one numeric column. {_AS_ARITHMETIC.format(written)}")
        return self.variables[key]

    def _terms(self, node: Any) -> list[Term]:
        return list(node.to_terms(context=self._context) if isinstance(node, ASTNode) else node.to_terms())

    def _written(self, terms: list[Term]) -> str:
        return " + ".join(term_name(term, self.variables) for term in terms)

    def _refuse_idle_parts(self, tree: Any) -> None:
        """Operators that would do nothing, because they are not the arithmetic that they look like."""
        waiting = [tree]
        while waiting:
            node = waiting.pop()
            if not isinstance(node, ASTNode):
                continue
            waiting.extend(node.args)
            symbol = node.operator.symbol
            if symbol == "-":
                self._check_removal(node)
            elif symbol in ("**", "^", "*", ":", "/"):
                self._check_product(node)

    def _check_removal(self, node: ASTNode) -> None:
        *left, right = node.args
        present = set(self._terms(left[0])) if left else set()
        removed = [term for term in self._terms(right) if term.degree]
        if not removed or present.intersection(removed):
            return
        if all(term_name(term, self.variables) in self._outside_dot for term in removed):
            return  # as in y ~ . - w, where w holds the weights
        name = self._written(removed)
        raise ValueError(
            f"- {name} removes nothing, since that term does not come before it. "
            + _AS_ARITHMETIC.format(f"a - {name}")
        )

    def _check_product(self, node: ASTNode) -> None:
        symbol = node.operator.symbol
        if any(isinstance(side, ASTNode) and side.operator.symbol == "." for side in node.args):
            return
        left, right = map(self._terms, node.args)
        if len(left) != 1 or len(right) != 1:
            return
        has_number = not (left[0].degree and right[0].degree)
        if left == right or (has_number and symbol != ":"):
            first = self._written(left)
            second = self._written(right)
            operator = {"^": "**", ":": "*"}.get(symbol, symbol)
            raise ValueError(
                f"{first}{symbol}{second} is not arithmetic there, since {symbol} combines terms. "
                + _AS_ARITHMETIC.format(f"{first}{operator}{second}")
            )


def _refuse_response_among(predictors: Collection[Expression], response: Expression) -> None:
    """A change from a baseline may be fitted on that baseline, and a response on its own lags."""
    behind_response = set(response.columns_of_own_row)
    read = {name for variable in predictors for name in variable.columns_of_own_row}
    if response in predictors or (behind_response and behind_response <= read):
        raise ValueError(f"it has its response, {response.name}, among the predictors. Take it out.")
