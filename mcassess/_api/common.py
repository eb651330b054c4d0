"""Steps that the calls on a user's data share."""

from typing import Any, NamedTuple, Self

from .._engine.limits import COMPILED_SPEEDUP, require_memory, require_time
from .._engine.random import root_key
from .._input.design import Design
from .._input.prepare import prepare
from .._methods import catalogue
from .._methods.evaluation import Evaluation
from .._methods.options import MethodOptions
from .._procedures.base import Fitter, Procedure, checked_procedure
from .._procedures.checked import bound
from .._procedures.ols.procedure import OLS


class Prepared(NamedTuple):
    """The data, coded so that each of the procedure's models is whole; and the procedure, bound to them."""

    design: Design
    fitter: Fitter
    name: str  # of the procedure, as it prints

    @classmethod
    def of(cls, X: Any, y: Any, procedure: Procedure | None, **options: Any) -> Self:
        procedure = OLS() if procedure is None else checked_procedure(procedure)
        prepared = cls.of_design(prepare(X, y, companions=procedure.companions, **options), procedure)
        if prepared.fitter.traits.needs_validation:
            raise ValueError(
                'select="validation" needs the validation set that simulate draws. On data, give "cv".'
            )
        return prepared

    @classmethod
    def of_design(cls, design: Design, procedure: Procedure) -> Self:
        return cls(design, bound(procedure, design.sample, design.given), repr(procedure))

    def method_options(self, metrics: Any = None, /, **options: Any) -> MethodOptions:
        return MethodOptions.of(self.design.sample, self.design.given, metrics, **options)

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
