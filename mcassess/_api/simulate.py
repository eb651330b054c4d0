"""`simulate`."""

from typing import Any

from .._basics import checks
from .._engine.fork import survives_fork
from .._engine.limits import COMPILED_SPEEDUP, require_memory, require_time
from .._engine.random import choose_seed, root_key
from .._engine.target import job
from .._results.estimates import warn_of_failures
from .._results.simulation import Simulation
from .._simulation.experiment import Experiment
from .._simulation.setup import Setup
from .._simulation.truth import Truth


@survives_fork
def simulate(
    truth: Truth,
    procedures: Any = None,
    *,
    formula: str | None = None,
    methods: Any = (),
    metrics: Any = None,
    n_replicates: int = 10_000,
    n_validation: int | None = None,
    n_population: int | None = None,
    intercept: bool = True,
    keep: bool = False,
    seed: int | None = None,
    **options: Any,
) -> Simulation:
    """Draw data sets from a truth, and measure procedures and methods against it.

    Args:
        procedures: One, or {name: procedure}. All see the same data sets. By default, `OLS()`, or
            `GLM()` if the truth has another family.
        formula: The analyst's model, such as "x1 + I(x1**2)", over the truth's columns. By default, those.
        methods: Those of `assess` to run inside every replicate.
        metrics: Those of `assess`, instead of `loss`. The frames then gain the column `metric`.
        n_validation: Rows of the validation set for `select="validation"`. By default, n.
        n_population: New rows on which out-of-sample errors are measured, where they have no formula. By
            default 200,000, or 5,000 for a model without coefficients, mae, or a loss or metric of your own.
        keep: Whether to keep each replicate's quantities and coefficients.
        options: For the methods, as in `assess`: n_resamples, folds, repeats, resamples, groups,
            sigma2, loss and level.
    """
    seed = choose_seed(seed)
    count = checks.whole_number("n_replicates", n_replicates)
    setup = Setup.of(
        truth,
        root_key(seed),
        procedures,
        formula=formula,
        methods=methods,
        metrics=metrics,
        n_validation=n_validation,
        n_population=n_population,
        intercept=intercept,
        keep=keep,
        **options,
    )
    what = f"{count:,} replicates"
    seconds = count * setup.seconds

    with job(setup.workload(count), setup.runs_on, setup.data.sample.p):
        require_time(
            seconds / COMPILED_SPEEDUP, what, "Lower n_replicates, or run a study, which can be resumed."
        )
        experiment = Experiment.of(setup)
        if keep:
            each = sum(layout.kept_values for layout in experiment.layouts.values())
            remedy = "Give keep=False, or run a study with out=, which writes them to disk."
            require_memory(8 * count * each, f"Keeping {what}", remedy)
        summaries = experiment.summaries(count, label="Simulating")

    simulation = Simulation(
        truth=repr(truth),
        n_replicates=count,
        seed=seed,
        first_error=setup.first_error,
        _layouts=experiment.layouts,
        _summaries=summaries,
        _dataset=setup.data,
    )
    warn_of_failures(simulation.n_failed, simulation.first_error)
    return simulation
