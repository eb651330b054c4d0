"""Which columns each term of a formula has, and how they are made from its variables."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from formulaic.parser.types import Term

from ..._blocks.terms import Terms
from ..spans import BASE, CONSTANT_PART, Companions, Part, lacking_parts
from .keys import spelled_out, term_name
from .matrix import CONSTANT, Matrix, keys_of, span_of, term_of
from .parsing import Formula
from .variables import Variables


class _Recipe(NamedTuple):
    """A term's columns are those that it has in the formula, and then those of any parts that it lacks."""

    term: Term
    parts: list[Part]


@dataclass(frozen=True)
class TermLayout:
    """The terms of a formula other than the intercept, and their coding."""

    terms: Terms
    recipes: list[_Recipe]  # by term
    matrix: Matrix  # of the terms as the formula has them
    part_matrix: Matrix  # of the parts that any term lacks

    @classmethod
    def learn(
        cls, formula: Formula, variables: Variables, intercept: bool, companions: Companions | None
    ) -> tuple[Self, np.ndarray]:
        """Also gives the columns in the rows in use."""
        terms = [term for term in formula.terms if term.degree]
        if not terms:
            return cls(Terms.of({}), [], Matrix(), Matrix()), np.empty((variables.n_rows, 0))
        fitted_together = [CONSTANT, *terms] if intercept else terms
        matrix, columns = Matrix.learn(fitted_together, variables.values, variables.n_rows)
        names = _column_names(formula, terms, matrix)
        needs = _needs(terms)

        spans = [span_of(term, variables.factors) for term in terms]
        lacking = lacking_parts(Terms.of(names, needs), spans, intercept, companions)
        recipes = []
        for term, span, parts in zip(terms, spans, lacking, strict=True):
            if not parts and not matrix.names(term):  # a factor of one level is still a term
                parts = [span[0]]
            recipes.append(_Recipe(term, parts))

        all_parts = [part for recipe in recipes for part in recipe.parts]
        part_matrix, part_columns = Matrix.of_parts(all_parts, variables.values, variables.n_rows)
        for name, recipe in zip(names, recipes, strict=True):
            names[name] += [
                spelled_out(keyed, formula.variables) for keyed in _part_names(recipe, part_matrix)
            ]
        layout = cls(Terms.of(names, needs), recipes, matrix, part_matrix)
        return layout, _side_by_side(recipes, columns, part_columns)

    def keys(self, term: int) -> list[str]:
        """Of the variables that the term of that number multiplies."""
        return keys_of(self.recipes[term].term)

    def columns(self, needed: np.ndarray, values: dict[str, Any], n_rows: int) -> np.ndarray:
        """Those of the `needed` terms, in new rows."""
        recipes = [self.recipes[term] for term in np.flatnonzero(needed)]
        columns = self.matrix.columns([recipe.term for recipe in recipes], values, n_rows)
        parts = dict.fromkeys(term_of(part) for recipe in recipes for part in recipe.parts)
        part_columns = self.part_matrix.columns(parts, values, n_rows)
        return _side_by_side(recipes, columns, part_columns)


def _column_names(formula: Formula, terms: list[Term], matrix: Matrix) -> dict[str, list[str]]:
    """By the name of their term."""
    names = {}
    for term in terms:
        name = term_name(term, formula.variables)
        if name in names:
            raise ValueError(f"The formula {formula.text!r} has two terms named {name}. Rename the column.")
        names[name] = [spelled_out(keyed, formula.variables) for keyed in matrix.names(term)]
    return names


def _needs(terms: list[Term]) -> np.ndarray:
    """(T, T): an interaction needs whichever of its lower-order terms the formula has."""
    keys = [set(keys_of(term)) for term in terms]
    needs = np.zeros((len(terms), len(terms)), bool)
    for place, higher in enumerate(keys):
        if len(higher) > 1:
            needs[place] = [lower < higher for lower in keys]
    return needs


def _part_names(recipe: _Recipe, part_matrix: Matrix) -> list[str]:
    """Such as g[base]:x, but with keys in the place of g and x."""
    names = []
    for part in recipe.parts:
        at_base = [key + BASE for key in keys_of(recipe.term) if key not in part]
        if part == CONSTANT_PART:
            names.append(":".join(at_base))
        else:
            names += [":".join([*at_base, name]) for name in part_matrix.names(term_of(part))]
    return names


def _side_by_side(
    recipes: list[_Recipe], columns: dict[Term, np.ndarray], part_columns: dict[Term, np.ndarray]
) -> np.ndarray:
    pieces = []
    for recipe in recipes:
        pieces.append(columns[recipe.term])
        pieces.extend(part_columns[term_of(part)] for part in recipe.parts)
    return np.hstack(pieces)
