"""Code a data frame by a formula, through formulaic."""

import ast
import contextlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning, FormulaicError

from .._engine import checks
from .arrays import as_frame, floats
from .columns import is_factor, level_codes, levels_of, require_columns
from .terms import Terms

_QUOTED = re.compile(r"`([^`]*)`")


@contextlib.contextmanager
def _explained(text: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            yield
    except DataMismatchWarning as warning:
        raise ValueError(f"The new data have a level that the fitted data do not: {warning}") from None
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(
            f"The formula {text!r} cannot be used: {reason} Write it as 'y ~ a + b', "
            "with `backticks` around names that hold spaces or symbols."
        ) from None


def parse(text: str, frame: pd.DataFrame, reserved: list[str]) -> tuple[Any, list[str]]:
    """The formula and the columns that it reads. A dot stands for all but the `reserved` ones."""
    available = [name for name in frame.columns if name not in reserved]
    with _explained(text):
        formula: Any = formulaic.Formula.from_spec(
            text, context={"__formulaic_variables_available__": available}
        )
        if not (hasattr(formula, "lhs") and all(isinstance(s, formulaic.SimpleFormula) for s in formula)):
            raise ValueError(
                f"The formula {text!r} needs one response and one model. Write it as 'y ~ a + b'."
            )
        used = [_columns_read(side, frame) for side in (formula.lhs, formula.rhs)]
    if any(str(term) in map(str, formula.lhs) for term in formula.rhs):
        raise ValueError(f"The formula {text!r} has its response among the predictors. Take it out.")
    return formula, [name for name in frame.columns if name in used[0] | used[1]]


def _columns_read(terms: Any, frame: pd.DataFrame, within: str = "") -> set[str]:
    """formulaic's own list leaves out the arguments of splines and other stateful transforms."""
    names = set()
    for factor in (factor for term in terms for factor in term.factors if factor.expr.startswith(within)):
        if factor.eval_method.value == "lookup":
            names.add(checks.one_of("formula", factor.expr, list(frame.columns)))
        elif factor.eval_method.value == "python":
            nodes = list(ast.walk(ast.parse(_QUOTED.sub("_", factor.expr))))
            called = [node.func for node in nodes if isinstance(node, ast.Call)]
            names |= {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}
            names |= set(_QUOTED.findall(factor.expr))
    return names & set(frame.columns)


@dataclass(frozen=True)
class FormulaCoder:
    text: str
    specs: Any
    terms: Terms
    levels: dict[str, pd.Index]
    intercept: bool
    target: str
    declared: set[str]  # columns inside C(), which formulaic codes as they are
    reads: tuple[set[str], set[str]]  # the columns behind the response and behind the predictors

    @classmethod
    def learn(
        cls, text: str, formula: Any, frame: pd.DataFrame, intercept: bool
    ) -> tuple[Self, np.ndarray, np.ndarray]:
        """Fix factor coding and knots on these rows, and return their X and y."""
        declared = _columns_read(formula.rhs, frame, "C(")
        levels = {
            name: levels_of(name, frame[name])
            for name in frame
            if name not in declared and is_factor(name, frame[name])
        }
        unused = {
            name: frame[name].cat.remove_unused_categories()
            for name in declared
            if frame[name].dtype == "category"
        }
        frame = pd.DataFrame({**dict(frame.items()), **unused})
        right = formulaic.SimpleFormula(term for term in formula.rhs if intercept or term.degree)
        with _explained(text):
            matrices: Any = formulaic.Formula(lhs=formula.lhs, rhs=right).get_model_matrix(
                _typed(frame, levels, declared), na_action="ignore", output="numpy", context={}
            )
        specs = matrices.model_spec
        if matrices.lhs.shape[1] != 1 or specs.lhs.factor_contrasts:
            raise ValueError(f"The response of {text!r} is not one numeric column. Choose one that is.")
        found = {term: columns for term, columns in specs.rhs.term_indices.items() if term.degree and columns}
        factors = [set(term.factors) for term in found]
        needs = np.array([[lower < higher for lower in factors] for higher in factors], bool)
        names = {str(term): [specs.rhs.column_names[j] for j in columns] for term, columns in found.items()}
        terms = Terms.of(names, needs.reshape(len(found), len(found)))
        has_intercept = any(not term.degree for term in right)
        reads = _columns_read(formula.lhs, frame), _columns_read(formula.rhs, frame)
        coder = cls(
            text, specs, terms, levels, has_intercept, str(specs.lhs.column_names[0]), declared, reads
        )
        return coder, floats("X", matrices.rhs)[:, int(has_intercept) :], floats("y", matrices.lhs)[:, 0]

    def _code(self, spec: Any, names: list[str], data: Any) -> np.ndarray:
        frame = as_frame(data)
        if frame is None:
            raise ValueError(f"The model has the formula {self.text!r}. Give new rows as a data frame.")
        require_columns(frame, names)
        complete = frame[names].notna().all(axis=1).to_numpy()
        coded = np.full((len(frame), len(spec.column_names)), np.nan)
        if complete.any():
            with _explained(self.text):
                coded[complete] = spec.get_model_matrix(
                    _typed(frame.loc[complete, names], self.levels, self.declared), context={}
                )
        return coded

    def predictors(self, data: Any) -> np.ndarray:
        return self._code(self.specs.rhs, sorted(self.reads[1]), data)[:, int(self.intercept) :]

    def response(self, frame: pd.DataFrame) -> np.ndarray:
        return self._code(self.specs.lhs, sorted(self.reads[0]), frame)[:, 0]


def _typed(frame: pd.DataFrame, levels: dict[str, pd.Index], declared: set[str]) -> pd.DataFrame:
    """Factors with exactly the fitted levels, and other numbers in a type that cannot overflow."""
    typed: dict[str, Any] = {}
    for name in frame:
        if name in declared:
            typed[name] = frame[name].array
        elif name in levels:
            typed[name] = pd.Categorical.from_codes(
                level_codes(name, frame[name], levels[name]), levels[name]
            )
        else:
            typed[name] = floats(f"Column {name!r}", frame[name])
    return pd.DataFrame(typed, index=pd.RangeIndex(len(frame)))
