"""Replicates of a truth: draw data sets, apply procedures and methods, and tally the outcome."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .._basics import checks
from .._basics.shapes import Array
from .._blocks.block import Block
from .._engine.batches import GROUPS, Batch, batch_size
from .._engine.job import job
from .._engine.keys import for_purpose
from .._engine.limits import require_memory
from .._engine.target import RunsOn
from .._input.given import GivenRows
from .._linear.moments import WIDE
from .._methods import catalogue
from .._methods.evaluation import MethodOptions, Trial
from .._metrics import scoring as losses
from .._procedures.base import Procedure, checked
from .._procedures.ols import OLS
from .._user_code.functions import Program
from . import sampling as truth
from .data_sets import DataSets
from .fixed_models import FixedModels
from .sources import PARTS, Gaussian, Population
from .tally import Tally
from .truth import Truth

_NEW_RESPONSES = 32  # for each row, where the expected loss has no formula


@dataclass(frozen=True)
class Layout:
    """How to read one procedure's `Summary`."""

    quantities: tuple[str, ...]
    methods: tuple[str, ...]
    steps: list[int] | None
    noise: float | None  # None where the loss does not split into bias, variance and noise
    columns: tuple[str, ...]

    @property
    def reported(self) -> tuple[str, ...]:
        return self.quantities + ("bias2", "variance", "noise") * (self.noise is not None)

    @property
    def kept_values(self) -> int:
        """For each replicate that is kept."""
        return (len(self.quantities) + len(self.columns) + 1) * len(self.steps or [0])


@dataclass
class Summary:
    """One procedure's replicates. `rows` holds what is kept of each, the replicate first."""

    tally: Tally
    part_sums: np.ndarray  # (S, parts) of the error on each part of the population
    part_products: np.ndarray  # (S, parts, Q) sums of that error less the whole's, times each quantity
    counts: np.ndarray  # of failed fits, and of fits that lost rank
    rows: dict[str, list[np.ndarray]] = field(default_factory=dict)

    @property
    def part_deviations(self) -> np.ndarray:
        """(S, parts) sums of the error on each part less that on the whole."""
        return self.part_sums - self.part_sums.mean(1, keepdims=True)

    def absorb(self, later: Self) -> Self:
        self.tally = self.tally + later.tally
        self.part_sums = self.part_sums + later.part_sums
        self.part_products = self.part_products + later.part_products
        self.counts = self.counts + later.counts
        for name, parts in later.rows.items():
            self.rows.setdefault(name, []).extend(parts)
        return self


def absorb(totals: dict[str, Summary], later: dict[str, Summary]) -> None:
    for name, summary in later.items():
        totals[name] = totals[name].absorb(summary) if name in totals else summary


def named_procedures(procedures: Any) -> dict[str, Procedure]:
    """One procedure is named after its kind, and those of a list by their descriptions."""
    if isinstance(procedures, list | tuple):
        if len(set(map(repr, procedures))) < len(procedures):
            raise ValueError("procedures holds two that print alike. Name them: {name: procedure}.")
        procedures = {repr(procedure): procedure for procedure in procedures}
    elif not isinstance(procedures, Mapping):
        procedures = OLS() if procedures is None else procedures
        procedures = {type(procedures).__name__: procedures}
    if not procedures:
        raise ValueError("procedures is empty. Give at least one.")
    return {str(name): checked(procedure, "procedures") for name, procedure in procedures.items()}


class Experiment:
    """Procedures and methods on the data sets of one truth. After `check`, it is called with each block."""

    def __init__(
        self,
        data: DataSets,
        procedures: dict[str, Procedure],
        methods: Any,
        plan: MethodOptions,
        keep: bool,
        n_population: int | None,
    ) -> None:
        self._n_population = n_population
        self.data, self._procedures, self._plan, self._keep = data, procedures, plan, keep
        self._methods = {
            name: catalogue.wanted(methods, procedure, plan) for name, procedure in procedures.items()
        }
        self._refits = {
            name: catalogue.refits(self._methods[name], p, plan) for name, p in procedures.items()
        }
        self._named = methods is not None
        self.needs_jax = (
            data.needs_jax or callable(plan.loss) or any(p.needs_jax for p in procedures.values())
        )
        drawing = 1e-8 * data.sample.n * (3 if data.source.fixed else 3 + 2 * data.sample.p)
        self.seconds = drawing + sum(
            self._fit_seconds(p) + p.seconds * self._refits[name] for name, p in procedures.items()
        )
        self._populations: dict[bool, Population] = {}
        self._fixed_models: FixedModels | None = None

    @classmethod
    def of(
        cls,
        model: Any,
        key: np.ndarray,
        procedures: Any,
        *,
        methods: Any = (),
        n_validation: Any = None,
        n_population: Any = None,
        intercept: Any = True,
        keep: Any = False,
        groups: Any = None,
        sigma2: Any = None,
        **options: Any,
    ) -> Self:
        if not isinstance(model, Truth):
            raise ValueError(f"truth={checks.brief(model)} is not allowed: give an mca.Truth.")
        named = named_procedures(procedures)
        rows = GivenRows.all_of(model.n, model._index, groups)
        validating = any(procedure.needs_validation for procedure in named.values())
        n_validation = model.n if n_validation is None else checks.whole_number("n_validation", n_validation)
        if model._source.fixed and n_validation != model.n:
            raise ValueError(
                f"n_validation={n_validation} is not possible with a fixed X, "
                f"whose {model.n} rows it reuses. Omit it."
            )
        if n_population is not None:
            n_population = checks.whole_number("n_population", n_population)
            if model._source.fixed:
                raise ValueError(f"n_population={n_population} has no effect with a fixed X. Omit it.")
            copies = 1 if all(procedure.linear for procedure in named.values()) else PARTS
            needed = 16 * n_population * (model.p + 2) * copies // PARTS
            require_memory(needed, f"n_population={n_population:,}", "Give fewer rows.")
        units = None if groups is None else rows.codes("groups", groups)
        sigma2 = None if sigma2 is None else checks.number("sigma2", sigma2)
        data = DataSets(
            model._present(),
            key,
            checks.flag("intercept", intercept),
            sigma2,
            units,
            n_validation * validating,
        )
        prepared = {name: procedure.prepared(data.sample, rows) for name, procedure in named.items()}
        return cls(
            data,
            prepared,
            methods,
            MethodOptions.of(data.sample, rows, **options),
            checks.flag("keep", keep),
            n_population,
        )

    def _fit_seconds(self, procedure: Procedure) -> float:
        cheap = self.data.source.fixed and isinstance(procedure, OLS)
        return 1e-10 * procedure.sample.n * procedure.sample.p if cheap else procedure.seconds

    def check(self) -> dict[str, Layout]:
        """Try the first replicate, so that what is refused is refused before any work."""
        source, squared = self.data.source, self._plan.loss == "squared"
        with job(0, RunsOn.JAX if self.needs_jax else RunsOn.KERNELS):
            block = self.data.block(Batch.single())[0]
            for name, procedure in self._procedures.items():
                self._methods[name] = catalogue.valid(
                    Trial(block, procedure, self._plan, self._methods[name], False), self._named
                )
                linear = procedure.linear and squared
                if linear not in self._populations and (squared or not source.fixed):
                    self._populations[linear] = source.population(self.data.key, linear, self._n_population)
                if isinstance(source, Gaussian) and procedure.least_squares and squared:
                    self._warn_of_tails(name, procedure)
            if squared:
                self._fixed_models = FixedModels.of(block, self.data, self._procedures, self._methods)
        noise, columns = float(np.mean(self.data.sigma**2)) if squared else None, source.terms.columns
        return {
            name: Layout(
                self._quantities(name),
                self._methods[name],
                None if p.steps is None else p.steps.tolist(),
                noise,
                columns,
            )
            for name, p in self._procedures.items()
        }

    def keeping(self) -> Self:
        """The same, but with each replicate's quantities and coefficients in its summaries."""
        same = copy.copy(self)
        same._keep = True
        return same

    def _population_of(self, procedure: Procedure) -> Population | None:
        return self._populations.get(procedure.linear and self._plan.loss == "squared")

    @property
    def sampled_rows(self) -> dict[str, int]:
        """For each procedure that is scored on a sample of the population, that sample's size."""
        populations = {name: self._population_of(procedure) for name, procedure in self._procedures.items()}
        return {name: one.sampled_rows for name, one in populations.items() if one and one.sampled_rows}

    @property
    def programs(self) -> list[Program]:
        """The user's functions that it runs."""
        found = [*self.data.source.programs, self.data.noise, self._plan.loss]
        for name in sorted(self._procedures):
            found.extend(self._procedures[name].programs)
        return [program for program in found if isinstance(program, Program)]

    @property
    def has_foreign_procedure(self) -> bool:
        """Whether a user has written one as a class, whose code is not among the `programs`."""
        return any(not type(one).__module__.startswith("mcassess.") for one in self._procedures.values())

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        """The numbers that decide its results, other than those that a user gave as options."""
        source = self.data.source
        optional = {"support": source.support, "units": source.column_units, "folds": self._plan.folds.given}
        found = source.parameters | {name: array for name, array in optional.items() if array is not None}
        found["sigma"] = self.data.sigma
        found["n"] = np.array([source.n])
        if not callable(self.data.noise):
            found[f"noise {self.data.noise}"] = np.ones(1)
        return {name: array for name, array in found.items() if array.size}

    def _warn_of_tails(self, name: str, procedure: Procedure) -> None:
        n, p = self.data.sample.n, procedure.most_columns
        if n <= p + 4:
            checks.warn(
                f"{name} fits up to {p} Gaussian columns to {n} rows. With n <= p + 4 the out-of-sample "
                "error has no finite variance, so its estimate and MCSE cannot be trusted."
            )

    def _quantities(self, name: str) -> tuple[str, ...]:
        names = ["train", "in_sample", *["out_of_sample"] * (not self.data.source.fixed), "optimism", "df"]
        if self._procedures[name].selects:
            known = self.data.source.support is not None
            names += ["model_size", *["true_positives", "false_positives", "exact_recovery"] * known]
        return tuple(dict.fromkeys([*names, *self._methods[name]]))

    @property
    def values(self) -> int:
        """The size of one replicate's largest array, with all its folds at once."""
        sample, most = self.data.sample, max(self._refits.values())
        points = max((len(population.scale) for population in self._populations.values()), default=0)
        if self._fixed_models is not None:
            # It holds no rows, but should not be slow.
            return max(points, sample.p + 2, sample.n * max(33, sample.p) // 100)
        folds = max(1, min(most, self._plan.folds.count))
        each = max(max(p.values * folds, points * p.width) for p in self._procedures.values())
        copies = 0 if self.data.source.fixed else max(3 if sample.p > WIDE else 2, bool(most) * sample.p // 3)
        return max(each, copies * sample.n * (sample.p + 2))

    def block_size(self) -> int:
        """Few replicates where each is resampled: the resamples then fill the block."""
        seconds = sum(map(self._fit_seconds, self._procedures.values()))
        if max(self._refits.values()) > self._plan.folds.count:
            return batch_size(self.values, seconds, most=GROUPS)
        return batch_size(self.values, seconds * (1 + max(self._refits.values()) / 4))

    def __call__(self, draws: Batch) -> dict[str, Summary]:
        if self._fixed_models is not None:
            block, known = self._fixed_models.measure(self.data, draws)
            return {name: self._summary(name, block, None, draws, known[name]) for name in self._procedures}
        block, mean = self.data.block(draws)
        return {name: self._summary(name, block, mean, draws, {}) for name in self._procedures}

    def _summary(self, name: str, block: Block, mean: Array, draws: Batch, known: dict) -> Summary:
        """What is `known` of the quantities is not computed again."""
        source, sigma = self.data.source, self.data.sigma
        trial = Trial(block, self._procedures[name], self._plan, self._methods[name], False)
        if known:
            trial.train = known["train"]
        outcomes = {
            method: catalogue.METHODS[method].compute(trial)
            for method in trial.methods
            if method not in known
        }
        found = (
            {method: outcome.value for method, outcome in outcomes.items()} | {"train": trial.train} | known
        )
        if not known:
            found["df"] = losses.covariance_sum(block.y, trial.predicted, mean, mean, sigma[:, 0] ** -2)
        if (selected := trial.fits.selected) is not None:
            found["model_size"] = selected.sum(2)
            if source.support is not None:
                found["true_positives"] = (selected & source.support).sum(2)
                found["false_positives"] = found["model_size"] - found["true_positives"]
                found["exact_recovery"] = (selected == source.support).all(2)
        counted = draws.live & ~np.isnan(sum(found.values()))
        parts, error_sum = self._errors(trial, mean, counted, found)
        found["optimism"] = found["in_sample"] - trial.train
        counted &= ~np.isnan(parts).any(1)

        values = np.stack([found[quantity] for quantity in self._quantities(name)], 1)
        rows = {}
        if self._keep:
            rows = {
                "values": values,
                "coef": block.coef_as_given(trial.fits.coef.swapaxes(1, 2)).swapaxes(1, 2),
            }
        for method, outcome in outcomes.items():
            if outcome.interval is not None:
                targets = [found[target] for target in ("in_sample", "out_of_sample") if target in found]
                rows[f"interval:{method}"] = np.where(
                    counted[:, None], np.stack([*outcome.interval, *targets], 1), np.nan
                )
        lost_rank = sum(trial.lost_rank.values())
        parts = np.where(counted[:, None], parts, 0)
        part_products = np.zeros((*parts.shape[:2], values.shape[1]))
        if parts.shape[1] > 1:
            deviations = parts - parts.mean(1, keepdims=True)
            part_products = deviations @ np.where(counted[:, None], values, 0).swapaxes(1, 2)
        return Summary(
            Tally.of(draws, values, counted, error_sum),
            parts.sum(2),
            part_products,
            np.array([trial.n_failed, lost_rank]),
            {key: [array.transpose(2, 0, 1)[: draws.count].copy()] for key, array in rows.items()},
        )

    def _errors(
        self, trial: Trial, mean: Array, counted: np.ndarray, found: dict
    ) -> tuple[np.ndarray, np.ndarray]:
        """Enter the expected losses. Returns the error on each part of the population, and its sums."""
        data, block, loss = self.data, trial.block, self._plan.loss
        error_sum = np.zeros((len(counted), 0, min(GROUPS, block.size)))

        def expected(
            purpose: str, predicted: Array, mean: Array, sigma: np.ndarray, draws: int, parts: int
        ) -> np.ndarray:
            keys = block.keys if loss == "squared" else for_purpose(block.keys, purpose)
            keys = keys.reshape(predicted.shape[1], -1)
            return truth.expected_loss(
                keys,
                predicted,
                mean,
                sigma,
                block.rows.level,
                loss=loss,
                noise=data.noise,
                draws=draws,
                parts=parts,
            )

        if not (data.source.fixed and loss == "squared"):
            parts = expected("new", trial.predicted, mean, data.sigma, _NEW_RESPONSES, 1)
            found["in_sample"] = parts[:, 0]
        if population := self._population_of(trial.procedure):
            predicted = trial.fits.predict_flat(population.rows)
            if loss == "squared":
                risk, error_sum = truth.squared_risk(
                    predicted, population.mean, population.scale, counted, parts=population.parts
                )
                parts = risk * population.parts + np.mean(data.sigma**2)
            else:
                sigma = np.resize(data.sigma, (len(population.scale), 1))
                parts = expected(
                    "population",
                    predicted,
                    population.mean,
                    sigma,
                    1,
                    population.parts,
                )
            found["in_sample" if data.source.fixed else "out_of_sample"] = parts.mean(1)
        return parts, error_sum
