"""Refuse operators that would do nothing, because they are not the arithmetic that they look like."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from formulaic.parser.types import ASTNode, Term

from .expressions import Expression
from .keys import term_name

AS_ARITHMETIC = "For arithmetic, write it within I(), as in I({})."


@dataclass(frozen=True)
class OperatorCheck:
    """Looks through formulaic's syntax tree of one formula."""

    variables: dict[str, Expression]  # by key
    outside_dot: Collection[str]  # the columns that a dot leaves out
    context: dict[str, Any]  # which tells formulaic what a dot stands for

    def _terms(self, node: Any) -> list[Term]:
        return list(node.to_terms(context=self.context) if isinstance(node, ASTNode) else node.to_terms())

    def _written(self, terms: list[Term]) -> str:
        return " + ".join(term_name(term, self.variables) for term in terms)

    def refuse_idle(self, tree: Any) -> None:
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
        *left, right = node.args  # a leading minus has nothing on its left
        present = set(self._terms(left[0])) if left else set()
        removed = [term for term in self._terms(right) if term.degree]
        if not removed or present.intersection(removed):
            return
        if all(term_name(term, self.variables) in self.outside_dot for term in removed):
            return  # as in y ~ . - w, where w holds the weights
        name = self._written(removed)
        raise ValueError(
            f"- {name} removes nothing, since that term does not come before it. "
            + AS_ARITHMETIC.format(f"a - {name}")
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
                + AS_ARITHMETIC.format(f"{first}{operator}{second}")
            )
