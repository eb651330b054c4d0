"""One fit of an estimator, which may run in another process."""

import pickle
import traceback
from dataclasses import dataclass
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from ..._engine.random import fold
from ..._families.base import Family
from ..._input.own_columns import OwnTable, rows_of

_LARGEST_SEED = 2**31 - 1


class Task(NamedTuple):
    """What differs between the fits of a block."""

    table: OwnTable | None  # None where they share the recipe's
    counts: np.ndarray  # (n,)
    y: np.ndarray
    scored: np.ndarray  # (n,) flags for the rows to predict
    key: int


class Attempt(NamedTuple):
    """Its predictions or its error."""

    predicted: np.ndarray | None = None
    model: Any = None
    error: Exception | None = None


@dataclass(frozen=True)
class Recipe:
    """What the fits of a block have in common."""

    model: Any
    seeded: tuple[str, ...]  # its parameters that take a seed
    by_row: dict[str, np.ndarray]  # keywords of its fit
    config: dict[str, Any]  # scikit-learn's, which belongs to one thread
    family: Family
    classes: tuple[Any, Any] | None  # as the user labelled them, if it gives risks by predict_proba
    table: OwnTable | None = None
    keeps_model: bool = False

    def attempt(self, task: Task) -> Attempt:
        from sklearn import config_context

        table = self.table if task.table is None else task.table
        assert table is not None
        try:
            with config_context(**self.config):
                model = self._fitted(table, task)
                predicted = self.predictions(model, table, np.flatnonzero(task.scored))
        except Exception as error:
            return Attempt(error=_portable(error))
        return Attempt(predicted, model if self.keeps_model else None)

    def _fitted(self, table: OwnTable, task: Task) -> Any:
        from sklearn.base import clone

        model = clone(self.model, safe=False)
        if self.seeded:
            seeds = fold(np.array([task.key], np.uint64), np.arange(len(self.seeded), dtype=np.uint64))
            parameters = model.get_params()
            for name, seed in zip(self.seeded, (seeds % _LARGEST_SEED).tolist(), strict=True):
                if parameters[name] is None:
                    model.set_params(**{name: seed})
                else:  # the clone's copy of a splitter
                    parameters[name].random_state = seed
        rows = np.repeat(np.arange(len(task.y)), task.counts)
        keywords = {name: values[rows] for name, values in self.by_row.items()}
        y = task.y[rows] if self.classes is None else np.array(self.classes)[task.y[rows].astype(int)]
        model.fit(rows_of(table, rows), y, **keywords)
        return model

    def predict_anew(self, model: Any) -> Attempt:
        """At every row of the recipe's table."""
        assert self.table is not None
        try:
            return Attempt(self.predictions(model, self.table, np.arange(len(self.table))))
        except Exception as error:
            return Attempt(error=_portable(error))

    def predictions(self, model: Any, table: OwnTable, rows: np.ndarray) -> np.ndarray:
        if not len(rows):
            return np.empty(0)
        name = type(model).__name__
        X = rows_of(table, rows)
        if self.classes is not None:  # a resample may have had one class only
            is_event = np.asarray(getattr(model, "classes_", sorted(self.classes))) == self.classes[1]
            predicted = np.asarray(model.predict_proba(X), float)[:, : len(is_event)] @ is_event
        else:
            predicted = np.asarray(model.predict(X), float)
        if predicted.shape not in ((len(rows),), (len(rows), 1)):
            raise ValueError(
                f"{name} predicted shape {predicted.shape} for {len(rows)} rows. Give one number a row."
            )
        with np.errstate(all="ignore"):
            impossible = predicted[~np.isfinite(self.family.link(np, predicted))]
        if len(impossible):
            raise ValueError(f"{name} predicted {impossible[0]}, which no {self.family.name} mean can be.")
        return predicted.ravel()


def _portable(error: Exception) -> Exception:
    """A copy that can leave this process, with its traceback as a note."""
    try:
        copy = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    copy.add_note("It was raised at:\n" + "".join(traceback.format_tb(error.__traceback__)).rstrip())
    return copy
