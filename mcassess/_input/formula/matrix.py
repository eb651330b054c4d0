"""Multiply the values of a formula's variables into the columns of its terms, through formulaic."""

import itertools
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning
from formulaic.parser.types import Factor, Term

from ..spans import Part

CONSTANT = Term([Factor("1", eval_method="literal")])


def keys_of(term: Term) -> list[str]:
    """Of its variables, without any number that scales it."""
    return [factor.expr for factor in term.factors if factor.eval_method.value == "lookup"]


def term_of(keys: Iterable[str]) -> Term:
    factors = [Factor(key, eval_method="lookup") for key in keys]
    return Term(factors) if factors else CONSTANT


def subsets_of(keys: Collection[str]) -> list[tuple[str, ...]]:
    return [subset for size in range(len(keys) + 1) for subset in itertools.combinations(keys, size)]


def span_of(term: Term, factors: Collection[str]) -> list[Part]:
    """The parts of a term when it is fitted alone: each of its factors may be there, or at its base."""
    keys = keys_of(term)
    numeric = frozenset(key for key in keys if key not in factors)
    return [numeric.union(subset) for subset in subsets_of([key for key in keys if key in factors])]


def _computed(spec: Any, values: dict[str, Any], n_rows: int, **options: Any) -> Any:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("error", DataMismatchWarning)
        try:
            return spec.get_model_matrix(pd.DataFrame(index=range(n_rows)), context=values, **options)
        except DataMismatchWarning as warning:
            reason = str(warning).partition(". ")[0]
            raise ValueError(f"A factor has a level that its C() does not list. {reason}.") from None


def _by_term(matrix: Any) -> dict[Term, np.ndarray]:
    table = np.asarray(matrix, float)
    return {term: table[:, columns] for term, columns in matrix.model_spec.term_indices.items()}


@dataclass(frozen=True)
class Matrix:
    """The coding of some terms that are fitted together: a factor's contrasts are reduced as need be."""

    spec: Any = None  # formulaic's ModelSpec, or None where there are no terms

    @classmethod
    def learn(
        cls, terms: Sequence[Term], values: dict[str, Any], n_rows: int
    ) -> tuple[Self, dict[Term, np.ndarray]]:
        """Also gives each term's columns."""
        if not terms:
            return cls(), {}
        matrix = _computed(formulaic.SimpleFormula(terms), values, n_rows, na_action="ignore", output="numpy")
        return cls(matrix.model_spec), _by_term(matrix)

    @classmethod
    def of_parts(
        cls, parts: Collection[Part], values: dict[str, Any], n_rows: int
    ) -> tuple[Self, dict[Term, np.ndarray]]:
        """Beside all its lower-order terms, a term is coded as the one part that they lack."""
        terms = dict.fromkeys(term_of(keys) for part in parts for keys in subsets_of(sorted(part)))
        return cls.learn(list(terms), values, n_rows)

    def names(self, term: Term) -> list[str]:
        return [self.spec.column_names[column] for column in self.spec.term_indices[term]]

    def levels(self) -> dict[str, pd.Index]:
        """Of its factors, by key."""
        if self.spec is None:
            return {}
        levels = {}
        for key, (_, state) in self.spec.encoder_state.items():
            if state.get("categories") is not None:
                levels[key] = pd.Index(state["categories"])
        return levels

    def columns(self, terms: Collection[Term], values: dict[str, Any], n_rows: int) -> dict[Term, np.ndarray]:
        """Only the variables of those terms need values."""
        if not terms:
            return {}
        return _by_term(_computed(self.spec.subset(formulaic.SimpleFormula(terms)), values, n_rows))
