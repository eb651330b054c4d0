"""The analyst's model: a formula over the truth's columns. It changes the columns, and not the responses."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..._basics import checks
from ..._blocks.block import Rows, with_ones
from ..._blocks.terms import INTERCEPT
from ..._engine.target import job
from ..._input.design import Coder, Design, new_rows
from ..._input.prepare import prepare
from ..._input.spans import Companions
from ..._user_code.functions import Program
from .base import Drawn, Source, exact_coefficients
from .fixed import FixedRows
from .plasmode import PlasmodeRows

_RESPONSE = "simulated_response"


def recoded(source: Source, formula: Any, intercept: bool, companions: Companions) -> tuple[Source, bool]:
    """The source with the formula's columns; and whether the formula leaves the models their intercept."""
    if not isinstance(formula, str):
        raise ValueError(
            f'formula={checks.brief(formula)} is not allowed: give text such as "x1 + I(x1**2)".'
        )
    table = source.table if isinstance(source, PlasmodeRows) else source
    if isinstance(table, FixedRows):
        frame = _as_frame(table, table.X) if table.given is None else table.given
        mean = table.mean
    else:
        with job(runs_on=source.runs_on):
            pilot = source.pilot()
            frame = _as_frame(source, np.asarray(pilot.rows.raw))
            mean = np.asarray(pilot.mean).ravel()
    design = _design(formula, frame, intercept, companions)
    coef = _true_coefficients(source, design, mean)
    terms = design.sample.terms
    model: dict[str, Any] = {
        "terms": terms,
        "origin": design.X.mean(0)[None],
        "support": None if np.isnan(coef[1:]).any() else terms.touched(coef[1:] != 0),
        "column_units": design.sample.column_units,
        "true_coef": coef,
    }
    if not isinstance(table, FixedRows):
        return RecodedRows(**source.shared | model, rows=source, coder=design.coder), design.sample.intercept
    table = replace(table, X=design.X, given=frame, gives_frame=True, **model)
    if isinstance(source, PlasmodeRows):
        return PlasmodeRows.of(source.n, table, source.spread), design.sample.intercept
    return table, design.sample.intercept


def _as_frame(source: Source, X: np.ndarray) -> pd.DataFrame:
    X = X.reshape(-1, X.shape[-1])
    return pd.DataFrame(
        X if source.column_units is None else X * source.column_units, columns=source.terms.columns
    )


def _design(formula: str, frame: pd.DataFrame, intercept: bool, companions: Companions) -> Design:
    """The response is the simulated one, whatever the formula calls it."""
    response, _, predictors = formula.rpartition("~")
    if response.strip() and not response.strip().isidentifier():
        raise ValueError(
            f"formula={formula!r} changes the response, but errors are measured on the truth's. Give "
            "only the right-hand side."
        )
    stand_in = np.cos(np.arange(len(frame)) * 12.9898)  # which no predictor equals
    data = frame.assign(**{_RESPONSE: stand_in})
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of dropped rows, refused below
            design = prepare(f"{_RESPONSE} ~ {predictors}", data, intercept=intercept, companions=companions)
    except ValueError as error:
        raise ValueError(f"formula: {str(error).replace(f'{_RESPONSE} ~', '~')}") from None
    if design.n_dropped:
        raise ValueError(
            f"formula={formula!r} has no value in {design.n_dropped:,} of {len(frame):,} of the truth's "
            f"rows, for {', '.join(design.missing)}. Give terms that every row has."
        )
    return design


def _true_coefficients(source: Source, design: Design, mean: np.ndarray) -> np.ndarray:
    """Those that give the true mean, if any do. Otherwise those of the truth's columns of the same names."""
    exact = exact_coefficients(design.X, mean)
    if exact is not None:
        return exact
    columns = [INTERCEPT, *design.sample.terms.columns]
    if source.true_coef is None:
        return np.full(len(columns), np.nan)
    units = 1 if source.column_units is None else np.append(1, source.column_units)
    by_name = pd.Series(source.true_coef / units, [INTERCEPT, *source.terms.columns])
    return by_name.reindex(columns).to_numpy() / design.sample.coef_as_given(np.ones(len(columns)))


@dataclass(frozen=True, eq=False)
class RecodedRows(Source):
    """Each batch of drawn rows is coded on the host, as new rows are for a fitted model."""

    rows: Source
    coder: Coder

    @property
    def programs(self) -> tuple[Program, ...]:
        return self.rows.programs

    @property
    def traceable(self) -> bool:
        return False

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return self.rows.parameters

    def draw(self, keys: np.ndarray, n: int) -> Drawn:
        drawn = self.rows.draw(keys, n)
        frame = _as_frame(self.rows, np.asarray(drawn.rows.raw))
        X = new_rows(self.coder, frame, np.ones(len(self.terms), bool), self.column_units)
        if np.isnan(X).any():
            raise ValueError("formula has no value in a row that was drawn. Give terms that every row has.")
        X = X.reshape(len(keys), n, -1)
        return drawn._replace(rows=Rows(self.origin, X, with_ones(np, X - self.origin)))

    def as_given(self, keys: np.ndarray, n: int) -> pd.DataFrame:
        return pd.DataFrame(self.rows.as_given(keys, n), columns=self.rows.terms.columns)
