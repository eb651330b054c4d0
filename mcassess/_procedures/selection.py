"""`select=`: choose one model from a path of them."""

import numbers
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._basics import checks
from .._basics.shapes import Array
from .._blocks.block import Block, Sample
from .._blocks.fits import Cost
from .._engine.tracing import any_exception, array_module, at_hand
from .._glm.criteria import checked_criterion, criteria_of
from .._glm.fits import deviances
from .._input.given import GivenRows
from .._linear.criteria import (
    CRITERIA,
    NEED_S2,
    Criteria,
    first_best,
    require_known_variance,
    with_known_variance,
)
from .._linear.fits import LinearFits
from .._linear.moments import is_tall
from .._linear.squares import moments_repay, required_noise_variance, residual_squares, rough_squares
from .._metrics.deviance import usual_loss
from .._metrics.scoring import score
from .._schemes.arguments import chosen_inner_folds
from .._schemes.base import Folds
from .base import Traits
from .inner_folds import InnerErrors, inner_errors
from .path import ModelPath

_BY_FOLDS = ("cv", "cv1se")

type Select = str | int | None


def checked_select(select: Any, others: tuple[str, ...] = ()) -> Select:
    if isinstance(select, numbers.Real):
        return checks.whole_number("select", select, 0)
    if select is not None:
        checks.one_of("select", select, (*CRITERIA, *_BY_FOLDS, "validation", *others))
    return select


def checked_inner_folds(folds: Any) -> Any:
    """As far as can be without the data. An iterator is listed, since it could be read only once."""
    if isinstance(folds, numbers.Real):
        checks.whole_number("folds", folds, 2)
    return list(folds) if isinstance(folds, Iterator) else folds


@dataclass(frozen=True, eq=False)
class Selection:
    """`select` for one sample. If it is None, the whole path is returned."""

    select: Select
    criterion: str | None  # `select`, in the form that ranks the models
    can_saturate: bool  # whether there are columns enough to fit every row
    folds: Folds | None
    max_size: int | None

    @classmethod
    def of(cls, procedure: Any, sample: Sample, given: GivenRows, most_columns: int) -> Self:
        """From its `select`, `folds` and `max_size`, and the width of its largest possible model."""
        select = procedure.select
        folds = None
        if select in _BY_FOLDS:
            folds = chosen_inner_folds(procedure.folds, sample, given)
            folds.require_enough(sample)
        criterion = None
        can_saturate = False
        if select in CRITERIA and not sample.is_gaussian:
            criterion = checked_criterion("select", select, sample.family)
        elif select in CRITERIA:
            room = sample.n - sample.intercept
            can_saturate = sample.p >= room and most_columns > room - 2
            criterion = with_known_variance(select) if can_saturate and sample.sigma2 is not None else select
        return cls(select, criterion, can_saturate, folds, procedure.max_size)

    def traits(self, sample: Sample, labels: np.ndarray) -> Traits:
        """For a path whose steps have those labels."""
        return Traits(
            linear=True,
            random=self.folds is not None and self.folds.is_random(sample),
            steps=labels if self.select is None else None,
            needs_validation=self.select == "validation",
        )

    @property
    def traceable(self) -> bool:
        return self.folds is None or self.folds.traceable

    def cost(self, sample: Sample, of_path: Cost) -> Cost:
        paths = 1 if self.folds is None else 1 + self.folds.count
        seconds = paths * of_path.seconds
        compiling = of_path.compile_seconds * (1 if self.folds is None else 1.5)
        # Whatever passes over the rows of one tall data set is left to BLAS.
        by_lapack = seconds if is_tall(sample.n) else paths * Cost.of_least_squares(sample).seconds
        values = of_path.values
        if (
            self.select not in (None, "validation")
            and sample.is_gaussian
            and moments_repay(sample, of_path.models)
        ):
            # The path's predictions are then formed only for the rare block whose moments are unsafe.
            values = max(values // 8, sample.n, (sample.p + 2) * max(sample.p + 2, 2 * of_path.models))
        return replace(
            of_path,
            seconds=seconds,
            values=values,
            alone_seconds=seconds - by_lapack,
            compile_seconds=compiling,
        )

    def check(self, block: Block, gets_far: Callable[[], bool] = lambda: True) -> None:
        """`gets_far` says whether the path comes near enough to a perfect fit to draw a criterion to it."""
        if self.select in NEED_S2:
            required_noise_variance(block, f"select={self.select!r}")
        elif self.criterion and self.can_saturate:
            saturates = np.isfinite(Criteria.of(block, ()).most_rank).any()
            if saturates and gets_far():
                require_known_variance(self.criterion, block.sample.n)

    def chosen(self, path: ModelPath, block: Block) -> LinearFits:
        xp = array_module()
        fits = path.fits(block, {}).on_host()
        if self.select is None:
            return fits
        allowed = self._allowed(fits)
        held = None
        if self.folds is None:
            badness = xp.where(allowed, self._badness(block, fits), np.inf)
            margin: Any = 0.0
        else:
            held = inner_errors(path, block, fits, self.folds)
            badness = xp.where(allowed, held.mean, np.inf)
            margin = held.standard_error(first_best(badness)) if self.select == "cv1se" else 0.0
        order = path.simplest_first
        failed = xp.isnan(badness).any(0) | xp.isnan(fits.coef[:, 0]).any(0)
        step = at_hand(order)[first_best(badness[order], margin)]
        if block.is_plain and block.parent is None and self.select != "validation":
            fits = replace(fits, curve=self._curve(path, block, fits, held, step[0]))
        return fits.pick(step, failed)

    def _curve(
        self, path: ModelPath, block: Block, fits: LinearFits, held: InnerErrors | None, chosen: int
    ) -> dict[str, np.ndarray]:
        steps = np.arange(len(fits.k))
        columns = {"step": path.labels} | {name: values[:, 0] for name, values in fits.tuning.items()}
        if fits.selected is not None:
            columns["size"] = fits.selected[:, 0].sum(1)
        columns["k"] = fits.k[:, 0]
        if held is not None:
            columns["score"] = held.mean[:, 0]
            columns["se"] = np.concatenate([held.standard_error(step) for step in steps[:, None]])
        elif self.criterion is None:
            columns["score"] = _squares(block, fits)[:, 0]
        else:
            criteria = criteria_of(block, (self.criterion,))
            columns["score"] = criteria.value(self.criterion, _squares(block, fits), fits.k)[:, 0]
        return columns | {"chosen": steps == chosen}

    def _allowed(self, fits: LinearFits) -> np.ndarray:
        """(S, N) flags."""
        allowed = np.ones(fits.k.shape, bool)
        for size in (self.max_size, self.select):
            if isinstance(size, int) and fits.selected is not None:
                allowed = allowed & (fits.selected.sum(2) <= size)
        return allowed

    def _badness(self, block: Block, fits: LinearFits) -> np.ndarray:
        if self.select == "validation":
            other = block.validation
            assert other is not None
            metric = usual_loss(block.sample.family)
            return score(
                other.y,
                fits.linear_predictor(other.rows, fits.family),
                None,
                other.sample.row_weights,
                metric=metric,
            )
        rss = _squares(block, fits)
        if self.criterion is None:
            return rss
        return criteria_of(block, (self.criterion,)).badness(self.criterion, rss, fits.k)


def _squares(block: Block, fits: LinearFits) -> Array:
    """Or the deviances."""
    if not block.sample.is_gaussian:
        return deviances(block, fits)
    if not block.is_alone and moments_repay(block.sample, len(fits.k)):
        rough = rough_squares(block, fits)
        if not any_exception(rough.unsafe & block.live):
            return rough.rss
    return residual_squares(block, fits)
