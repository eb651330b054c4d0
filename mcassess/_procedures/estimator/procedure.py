"""A scikit-learn estimator as a procedure."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..._basics import checks
from ..._basics.caching import Remembering, remembered
from ..._basics.shapes import Predictions
from ..._blocks.block import Block, Rows, Sample
from ..._blocks.fits import Cost, Fits
from ..._blocks.terms import Terms
from ..._engine.random import for_purpose
from ..._engine.target import RunsOn
from ..._input.arrays import holds_numbers
from ..._input.given import GivenRows
from ..._input.own_columns import OwnTable
from ..base import Fitter, Procedure, Traits
from ..failures import FailureLog
from .attempts import Attempt, Recipe, Task
from .processes import in_processes

_GUESSED_SECONDS = 0.02
_OF_TEXT = (
    "An Estimator gets your columns as they are, and these are not numbers: {}. If it cannot take them, "
    "encode them in a Pipeline, or write C(name) in a formula."
)


def is_estimator(model: Any) -> bool:
    predicts = hasattr(model, "predict") or hasattr(model, "predict_proba")
    has_methods = callable(getattr(model, "fit", None)) and predicts
    return has_methods and not isinstance(model, type)


class Estimator(Procedure):
    """A procedure made of any model with scikit-learn's interface, such as a forest or a `Pipeline`.

    A model that is given as the `procedure` of `assess` and the like is wrapped in this for you.

    Each fit is of a clone, to the rows and columns as you gave them, missing values included. A formula of
    plain columns chooses among them; any other gives its model matrix. A `random_state` that is None comes
    from the call's seed. `weights` go to `model.fit` as `sample_weight`, and `groups` too if it takes them.
    For `family="binomial"` a classifier is fitted to your labels, and its risks are from `predict_proba`.

    Args:
        model: Anything with the methods fit and predict. It is left as it is.

    Examples:
        >>> import numpy as np
        >>> import mcassess as mca
        >>> rng = np.random.default_rng(1)
        >>> X = rng.normal(size=(100, 6))
        >>> y = 2 * X[:, 0] - X[:, 1] + rng.normal(size=100)  # x1 and x2 matter, and the noise has variance 1
        >>> from sklearn.tree import DecisionTreeRegressor
        >>> error = mca.assess(X, y, mca.Estimator(DecisionTreeRegressor()), repeats=2, seed=1)
        >>> round(error["train"].value), round(error["kfold"].value)  # a full tree only seems perfect
        (0, 2)
    """

    def __init__(self, model: Any) -> None:
        checks.refuse_class("model", model)
        if not is_estimator(model):
            raise ValueError(f"model={checks.brief(model)} is not allowed: give one with fit and predict.")
        self.model = model

    def __repr__(self) -> str:
        if type(self.model).__repr__ is object.__repr__:  # which would show an address
            return f"{type(self.model).__name__}()"
        return " ".join(repr(self.model).split())

    def bind(self, sample: Sample, given: GivenRows) -> Fitter:
        try:
            import sklearn.base
        except ImportError:
            raise ValueError('Estimator needs scikit-learn: pip install "mcassess[sklearn]".') from None

        model = sklearn.base.clone(self.model, safe=False)
        is_classifier = isinstance(model, sklearn.base.BaseEstimator) and sklearn.base.is_classifier(model)
        gives_risks = sample.family.has_classes and hasattr(model, "predict_proba")
        if is_classifier and not sample.family.has_classes:
            raise ValueError(f'{self!r} is a classifier. Give family="binomial", or a regressor.')
        if is_classifier and not gives_risks:
            raise ValueError(
                f"{self!r} has no predict_proba, so it gives no risks. Put it in a CalibratedClassifierCV."
            )
        by_row = {}
        if (sample.weights != 1).any():
            by_row[_weights_keyword(model)] = sample.weights
        if sample.units is not None and _takes_groups(model):
            by_row["groups"] = sample.units
        classes = given.classes if gives_risks else None
        return _EstimatorFitter(
            sample,
            Recipe(model, _unset_seeds(model), by_row, sklearn.get_config(), sample.family, classes),
        )


def _parameters(model: Any) -> dict[str, Any]:
    return model.get_params() if hasattr(model, "get_params") else {}


def _unset_seeds(model: Any) -> tuple[str, ...]:
    """The names of its `random_state`s that are None, and of its splitters that have one."""
    unset = []
    for name, value in _parameters(model).items():
        is_seed = name.rpartition("__")[2] == "random_state" and value is None
        shuffles = hasattr(value, "get_n_splits") and getattr(value, "shuffle", True)
        if is_seed or (shuffles and getattr(value, "random_state", 0) is None):
            unset.append(name)
    return tuple(sorted(unset))


def _takes_groups(model: Any) -> bool:
    splits_by_group = "Group" in type(getattr(model, "cv", None)).__name__
    return splits_by_group or "groups" in inspect.signature(model.fit).parameters


def _weights_keyword(model: Any) -> str:
    import sklearn.pipeline

    within = getattr(model, "estimator", model) if hasattr(model, "cv") else model  # a search passes them on
    if isinstance(within, sklearn.pipeline.Pipeline) and not sklearn.get_config()["enable_metadata_routing"]:
        name, last = within.steps[-1]
        return f"{name}__{_weights_keyword(last)}"
    parameters = inspect.signature(model.fit).parameters.values()
    if not any(one.name == "sample_weight" or one.kind is one.VAR_KEYWORD for one in parameters):
        raise ValueError(
            f"weights are given, but {type(model).__name__}'s fit takes no sample_weight. "
            "Omit them, or give a model that takes them."
        )
    return "sample_weight"


def _table(sample: Sample, rows: Rows, design: int) -> OwnTable:
    """The user's own; or else the coded columns, under their names if they have any."""
    if rows.table is not None:
        return rows.table
    X = sample.as_given(np.asarray(rows.raw)[design])
    is_named = sample.terms.columns != Terms.numbered(sample.p).columns
    return pd.DataFrame(X, columns=list(sample.terms.columns)) if is_named else X


@dataclass(eq=False)
class _EstimatorFitter(Fitter, Remembering):
    """Each fit predicts its own block's rows where it is made, so that a refit's model need not travel."""

    recipe: Recipe
    log: FailureLog = field(default_factory=FailureLog)

    @cached_property
    def traits(self) -> Traits:
        return Traits(random=bool(self.recipe.seeded), resamples_by_default=False)

    @cached_property
    def cost(self) -> Cost:
        return Cost(_GUESSED_SECONDS, self.sample.n, RunsOn.PROCESSES, speedup=1, compile_seconds=0)

    @property
    def failures(self) -> FailureLog:
        return self.log

    def solve(self, block: Block) -> Fits:
        tables = [_table(self.sample, block.rows, design) for design in range(block.designs)]
        shared = tables[0] if block.designs == 1 else None
        recipe = replace(self.recipe, table=shared, keeps_model=block.parent is None)
        counts = block.by_problem(
            np.ones((block.designs, self.sample.n, 1), bool) if block.counts is None else block.counts
        )
        if counts.max() > 1:
            self._warn_of_copies()
        scored = np.ones(counts.shape, bool) if block.scored is None else block.by_problem(block.scored())
        y = block.by_problem(block.y)
        keys = for_purpose(block.keys, "estimator").ravel().tolist()
        tasks = [
            Task(
                table=tables[problem // block.per_design] if shared is None else None,
                counts=counts[problem].astype(np.int32),
                y=y[problem],
                scored=scored[problem],
                key=keys[problem],
            )
            for problem in range(block.size)
        ]
        attempts = self.attempted(recipe.attempt, tasks, tables[0])
        predicted = _gathered(attempts, scored, block.designs)
        return _EstimatorFits(self, [attempt.model for attempt in attempts], block.rows, predicted)

    @remembered
    def _warn_of_copies(self) -> None:
        if any(name.rpartition("__")[2] == "cv" for name in _parameters(self.recipe.model)):
            checks.warn(
                "Resamples repeat rows, and the copies leak through the cv of "
                f"{type(self.recipe.model).__name__}, which then tunes for too flexible a model. Use kfold, "
                "without n_outer."
            )

    def attempted(self, work: Callable[[Any], Attempt], tasks: list, table: OwnTable) -> list[Attempt]:
        attempts = in_processes(work, tasks, kind=(work.__name__, self._description, table.shape))
        for attempt in attempts:
            if attempt.error is not None and self.log.first is None:
                _mention_text(attempt.error, table)
            self.log.note(attempt.error)
        return attempts

    @cached_property
    def _description(self) -> str:
        return repr(Estimator(self.recipe.model))


def _mention_text(error: Exception, table: OwnTable) -> None:
    if isinstance(table, pd.DataFrame):
        names = [name for name in table if not holds_numbers(table[name])]
        if names:
            error.add_note(_OF_TEXT.format(checks.brief(names)))


def _gathered(attempts: list[Attempt], scored: np.ndarray, designs: int) -> Predictions:
    """NaN for a fit that failed. The rows that are not scored repeat another's prediction."""
    predicted = np.zeros(scored.shape)
    for row, flags, attempt in zip(predicted, scored, attempts, strict=True):
        if attempt.predicted is None:
            row[:] = np.nan
        elif flags.any():
            row[:] = attempt.predicted[0]
            row[flags] = attempt.predicted
    return predicted.reshape(1, designs, -1, scored.shape[1]).swapaxes(2, 3)


@dataclass(frozen=True)
class _EstimatorFits(Fits):
    """Refits have no `models`, only their predictions at their own rows."""

    fitter: _EstimatorFitter
    models: list[Any]
    own_rows: Rows
    predicted: Predictions
    is_the_users: bool = False  # in a result, where an error in predicting is theirs to see

    def predict(self, rows: Rows) -> Predictions:
        if rows is self.own_rows:
            return self.predicted
        table = _table(self.fitter.sample, rows, 0)
        fitted = [model for model in self.models if model is not None]
        if self.is_the_users:
            return self.fitter.recipe.predictions(fitted[0], table, np.arange(len(table))).reshape(
                1, 1, -1, 1
            )
        found = iter(
            self.fitter.attempted(replace(self.fitter.recipe, table=table).predict_anew, fitted, table)
        )
        attempts = [Attempt() if model is None else next(found) for model in self.models]
        return _gathered(attempts, np.ones((len(attempts), len(table)), bool), designs=1)

    def on_host(self) -> Self:
        self.fitter.log.raise_if_all_failed()
        return replace(self, is_the_users=True)

    @property
    def params(self) -> Any:
        return self.models[0]
