"""A simulation's arguments, checked."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._basics import checks
from .._blocks.fits import Cost
from .._engine.limits import require_memory
from .._engine.target import RunsOn, Workload
from .._families.catalogue import checked_family
from .._input.given import GivenRows
from .._input.spans import Companions
from .._linear.moments import is_wide
from .._methods import catalogue
from .._methods.options import MethodOptions
from .._procedures.base import Fitter, Procedure, suit_one_kernel
from .._procedures.checked import bound, checked_procedure, usual_procedure
from .._procedures.estimator.procedure import Estimator
from .._procedures.failures import first_error
from .._schemes.arguments import in_order_of
from .data_sets import DataSets
from .population import PARTS
from .sources.base import Source
from .sources.recoded import recoded
from .truth import Truth

_COMPILE_SECONDS = 0.35  # for drawing and scoring
_MOST_TRACED_SCORES = 1 << 20  # of one replicate: a kernel holds them all before it takes their mean


def named_procedures(procedures: Any) -> dict[str, Procedure]:
    """One procedure is named after its kind, and those of a list by their descriptions."""
    if isinstance(procedures, list | tuple):
        procedures = [checked_procedure(procedure, "procedures") for procedure in procedures]
        if len(set(map(repr, procedures))) < len(procedures):
            raise ValueError("procedures holds two that print alike. Name them: {name: procedure}.")
        procedures = {repr(procedure): procedure for procedure in procedures}
    elif not isinstance(procedures, Mapping):
        kind = procedures.model if isinstance(procedures, Estimator) else procedures
        procedures = {type(kind).__name__: procedures}
    if not procedures:
        raise ValueError("procedures is empty. Give at least one.")
    return {str(name): checked_procedure(procedure, "procedures") for name, procedure in procedures.items()}


@dataclass(frozen=True, eq=False)
class Setup:
    """Enough to say what a simulation would cost. Nothing has been drawn or fitted yet."""

    data: DataSets
    procedures: dict[str, Procedure]
    fitters: dict[str, Fitter]
    methods: dict[str, tuple[str, ...]]  # for each procedure: those named, or the defaults that may suit it
    methods_named: bool
    options: MethodOptions
    keep: bool
    n_population: int | None

    @classmethod
    def of(
        cls,
        truth: Any,
        key: np.ndarray,
        procedures: Any,
        *,
        formula: Any = None,
        methods: Any = (),
        metrics: Any = None,
        n_validation: Any = None,
        n_population: Any = None,
        intercept: Any = True,
        keep: Any = False,
        groups: Any = None,
        sigma2: Any = None,
        family: Any = None,
        **method_options: Any,
    ) -> Self:
        if not isinstance(truth, Truth):
            raise ValueError(f"truth={checks.brief(truth)} is not allowed: give an mca.Truth.")
        present = truth._present()
        if family is not None and checked_family(family).name != truth.family:
            raise ValueError(f"family={family!r} is not the truth's, {truth.family!r}. Give it to the Truth.")
        named = named_procedures(usual_procedure(present.family) if procedures is None else procedures)
        intercept = checks.flag("intercept", intercept)
        if formula is not None:
            source, intercept = recoded(present.source, formula, intercept, _companions_of(named.values()))
            present = replace(present, source=source)
        given = in_order_of(method_options.get("folds"), GivenRows.all_of(truth.n, present.index, groups))
        n_validation = _checked_n_validation(n_validation, present.source)
        data = DataSets.of(
            present,
            key,
            intercept=intercept,
            sigma2=None if sigma2 is None else checks.number("sigma2", sigma2),
            units=None if groups is None else given.codes("groups", groups),
        )
        fitters = {name: bound(procedure, data.sample, given) for name, procedure in named.items()}
        if any(fitter.traits.needs_validation for fitter in fitters.values()):
            data = replace(data, n_validation=n_validation)
        options = MethodOptions.of(data.sample, given, metrics, **method_options)
        return cls(
            data=data,
            procedures=named,
            fitters=fitters,
            methods={name: catalogue.wanted(methods, fitter, options) for name, fitter in fitters.items()},
            methods_named=methods is not None,
            options=options,
            keep=checks.flag("keep", keep),
            n_population=_checked_n_population(n_population, present.source, fitters.values()),
        )

    def only(self, names: list[str]) -> Self:
        def own(by_name: dict) -> dict:
            return {name: by_name[name] for name in names}

        return replace(
            self, procedures=own(self.procedures), fitters=own(self.fitters), methods=own(self.methods)
        )

    @property
    def first_error(self) -> str | None:
        """That an estimator raised. If all its fits did, it is raised again."""
        return first_error(fitter.failures for fitter in self.fitters.values())

    @cached_property
    def refits(self) -> dict[str, int]:
        """For one replicate."""
        return {
            name: catalogue.refits(self.methods[name], fitter, self.options)
            for name, fitter in self.fitters.items()
        }

    @cached_property
    def cost(self) -> Cost:
        return Cost.of_all([fitter.cost for fitter in self.fitters.values()])

    @property
    def runs_on(self) -> RunsOn:
        runs_on = RunsOn.together([self.data.runs_on, self.options.runs_on(self.cost)])
        return RunsOn.KERNELS if runs_on is RunsOn.BLAS else runs_on  # which still draw the data

    @property
    def traceable(self) -> bool:
        """Whether a batch of replicates can be one kernel, on the present target."""
        sample = self.data.sample
        methods = set().union(*self.methods.values())
        return (
            self.data.source.traceable
            and max(self.refits.values()) * self.cost.models <= _MOST_TRACED_SCORES
            and self.options.traceable
            and all(catalogue.METHODS[name].traceable(sample, self.options) for name in methods)
            and suit_one_kernel(self.fitters.values(), own_rows=self._fits_own_rows_once)
        )

    @property
    def _fits_own_rows_once(self) -> bool:
        return not self.data.source.fixed and not any(self.refits.values())

    def workload(self, replicates: int) -> Workload:
        """Each method that refits is compiled apart from the first fit."""
        fitters = self.fitters.items()
        shapes = {name: 1 + catalogue.passes(self.methods[name], one, self.options) for name, one in fitters}
        compiling = sum(shapes[name] * fitter.cost.compile_seconds for name, fitter in fitters)
        is_for_blas = self.cost.runs_on is RunsOn.BLAS
        drawing = Workload(self._drawing_seconds, 5, _COMPILE_SECONDS * max(shapes.values()))
        fitting = Workload(self.seconds - drawing.seconds, self.cost.speedup, 0 if is_for_blas else compiling)
        one = Workload.of_all([drawing, fitting])
        return replace(one, seconds=replicates * one.seconds)

    @property
    def _drawing_seconds(self) -> float:
        """For one replicate; and for what its refits cost more, when no other replicate has the same rows."""
        sample = self.data.sample
        refits = max(self.refits.values())
        if self.data.source.fixed or not refits or is_wide(sample.p):
            return self.data.seconds
        return self.data.seconds + 1e-9 * sample.n * (4 * (sample.p + 1) ** 2 + 25 * refits)

    @cached_property
    def fit_seconds(self) -> float:
        """For every procedure's fit to one replicate. Fixed terms at a fixed X take only a product."""
        sample = self.data.sample
        seconds = 0.0
        for fitter in self.fitters.values():
            is_product = self.data.source.fixed and fitter.traits.terms is not None
            seconds += 1e-10 * sample.n * sample.p if is_product else fitter.cost.seconds
        return seconds

    @cached_property
    def seconds(self) -> float:
        """For one replicate, under NumPy."""
        refitting = sum(fitter.cost.seconds * self.refits[name] for name, fitter in self.fitters.items())
        return self._drawing_seconds + self.fit_seconds + refitting


def _companions_of(procedures: Iterable[Procedure]) -> Companions:
    """The terms that go together in every model of every procedure."""
    return lambda terms: np.logical_and.reduce([procedure.companions(terms) for procedure in procedures])


def _checked_n_validation(n_validation: Any, source: Source) -> int:
    if n_validation is None:
        return source.n
    n_validation = checks.whole_number("n_validation", n_validation)
    if source.fixed and n_validation != source.n:
        raise ValueError(
            f"n_validation={n_validation} is not possible with a fixed X, "
            f"whose {source.n} rows it reuses. Omit it."
        )
    return n_validation


def _checked_n_population(n_population: Any, source: Source, fitters: Iterable[Fitter]) -> int | None:
    if n_population is None:
        return None
    n_population = checks.whole_number("n_population", n_population)
    if not source.is_sampled:
        kind = "a fixed X" if source.fixed else "a plasmode, whose errors are exact"
        raise ValueError(f"n_population={n_population} has no effect with {kind}. Omit it.")
    # A part that is compressed is held only until it has been.
    parts_held = 1 if all(fitter.traits.linear for fitter in fitters) else PARTS
    n_bytes = 16 * n_population * (len(source.terms.columns) + 2) * parts_held // PARTS
    require_memory(n_bytes, f"n_population={n_population:,}", "Give fewer rows.")
    return n_population
