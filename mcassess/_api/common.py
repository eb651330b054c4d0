"""Steps that the calls on a user's data share."""

import contextlib
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._engine.limits import COMPILED_SPEEDUP, require_memory, require_time
from .._engine.random import root_key
from .._engine.target import job
from .._families.gaussian import GAUSSIAN
from .._input.design import Design
from .._input.prepare import Coding, prepare
from .._methods import catalogue
from .._methods.evaluation import Evaluation
from .._methods.options import MethodOptions
from .._procedures.base import Fitter, Procedure
from .._procedures.checked import bound, checked_procedure, usual_procedure
from .._procedures.estimator.procedure import Estimator
from .._schemes.arguments import in_order_of


class Prepared(NamedTuple):
    """The data, coded so that each of the procedure's models is whole; and the procedure, bound to them."""

    design: Design
    fitter: Fitter
    name: str  # of the procedure, as it prints

    @classmethod
    def of(
        cls, X: Any, y: Any, procedure: Any, folds: Any = None, numbers: bool = False, **options: Any
    ) -> Self:
        """`folds` are the call's own. With `numbers`, even an estimator's columns are coded too."""
        procedure = (
            usual_procedure(options.get("family", GAUSSIAN))
            if procedure is None
            else checked_procedure(procedure)
        )
        every_folds = [folds, getattr(procedure, "folds", None)]
        return cls.among(every_folds, X, y, procedure, numbers, **options)

    @classmethod
    def among(
        cls,
        every_folds: list[Any],
        X: Any,
        y: Any,
        procedure: Procedure,
        numbers: bool = False,
        **options: Any,
    ) -> Self:
        """`every_folds` holds the call's folds, and then those of each of its procedures."""
        coding = Coding.NUMBERS
        if isinstance(procedure, Estimator):
            coding = Coding.BOTH if numbers else Coding.AS_GIVEN
        design = prepare(X, y, folds=every_folds, companions=procedure.companions, coding=coding, **options)
        design = replace(design, given=in_order_of(every_folds[0], design.given))
        prepared = cls.of_design(design, procedure)
        if prepared.fitter.traits.needs_validation:
            raise ValueError(
                'select="validation" needs the validation set that simulate draws. On data, give "cv".'
            )
        return prepared

    @classmethod
    def of_design(cls, design: Design, procedure: Procedure) -> Self:
        return cls(design, bound(procedure, design.sample, design.given), repr(procedure))

    def method_options(self, metrics: Any = None, test: Any = None, /, **options: Any) -> MethodOptions:
        design = self.design
        checked = MethodOptions.of(design.sample, design.given, metrics, **options)
        if test is None:
            return checked
        terms = self.fitter.traits.terms
        needed = np.ones(len(design.sample.terms), bool) if terms is None else terms
        return replace(checked, test=design.test_set(test, needed))

    def require_one_model(self, call: str) -> None:
        if self.fitter.traits.steps is not None:
            raise ValueError(
                f"{self.name} gives a whole path, but {call} takes one model. Give it a select, or use "
                "assess."
            )

    def job(self, options: MethodOptions) -> contextlib.AbstractContextManager:
        """For the fit to all the rows. Each pass of refits then makes its own choice."""
        cost = self.fitter.cost
        return job(cost.alone, options.runs_on(cost).in_steps, self.design.sample.p)

    def require_feasible(self, refits: int, kept_each: int = 1) -> None:
        what = f"{refits:,} refits of {self.name}"
        remedy = "Lower n_resamples or repeats, or use kfold rather than loocv."
        require_memory(8 * refits * kept_each * self.fitter.traits.n_steps, what, remedy)
        require_time(refits * self.fitter.cost.seconds / COMPILED_SPEEDUP, what, remedy)

    def evaluation(
        self, methods: tuple[str, ...], options: MethodOptions, seed: int, named: bool = True
    ) -> Evaluation:
        """With those of the methods that can run. If they were `named`, all must."""
        block = self.design.block(root_key(seed))
        methods = catalogue.valid(methods, self.fitter, block, options, named)
        return Evaluation.of(block, [self.fitter], methods, options, detailed=True)
