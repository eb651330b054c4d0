"""A response as numbers. Where the family has classes, it may be two labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._basics import checks
from .._families.base import Family
from .._families.gaussian import Gaussian
from .arrays import floats


@dataclass(frozen=True)
class ResponseCoder:
    """Codes new responses as the fitted ones were."""

    labels: pd.Index | None = None  # of the classes; the later is the event

    @classmethod
    def learn(cls, name: str, values: Any, family: Family) -> Self:
        if not family.has_classes or values is None:
            return cls()
        column = _as_series(values)
        labels = pd.Categorical(column.dropna()).remove_unused_categories().categories
        if len(labels) > 2:
            raise ValueError(
                f"{name} has {len(labels):,} values, {checks.brief(labels.tolist())}, but "
                f"family={family.name!r} takes two. "
                "Give 0 and 1, booleans or two labels, with a row for each trial."
            )
        return cls(labels)

    def __call__(self, name: str, values: Any) -> np.ndarray:
        """NaN where they are missing."""
        if self.labels is None:
            return floats(name, values)
        column = _as_series(values)
        codes = np.full(len(column), np.nan)
        for code, label in enumerate(self.labels):
            codes[(column == label).to_numpy(bool, na_value=False)] = code
        unseen = column[np.isnan(codes) & column.notna().to_numpy()]
        if len(unseen):
            raise ValueError(f"{name} holds {unseen.tolist()[0]!r}. Give one of {self.labels.tolist()}.")
        return codes


def _as_series(values: Any) -> pd.Series:
    if isinstance(values, pd.Series | pd.Categorical):
        return pd.Series(values)
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(object), np.nan)
    array = np.asarray(values, object if isinstance(values, list) else None)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise ValueError(f"y has shape {array.shape}. Give one value for each row.")
    return pd.Series(array.ravel()).infer_objects()


def response_note(name: str, y: np.ndarray, coder: ResponseCoder, family: Family) -> str | None:
    """What a printed result says of its response."""
    if coder.labels is not None:
        event = coder.labels.tolist()[-1]
        shown = f"{event:g}" if isinstance(event, float) else repr(event)
        return f"The event is {name} = {shown}: {int(y.sum()):,} of {len(y):,} rows."
    if isinstance(family, Gaussian) and y[0] in (0, 1) and np.isin(y, (0, 1)).all() and np.ptp(y):
        return f'{name} is 0 or 1, but is taken as a number. For logistic regression, give family="binomial".'
    return None
