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
    """Draw many data sets from a known model, and measure procedures and methods against it.

    As the truth is known, this gives what real data cannot: each procedure's true error, its bias and
    variance, how often it selects the right terms, and how near the methods of `assess` come.

    Args:
        truth: The `Truth` to draw from.
        procedures: A way to obtain a model, such as `Lasso()`; or {name: procedure}. All see the same data
            sets. By default `OLS()`, or `GLM()` if the truth has another family.
        formula: The analyst's model, such as `"x1 + I(x1**2)"`, over the truth's columns. By default, those
            columns as they are.
        methods: Estimates of error to run inside every replicate: any of `assess`'s, such as "cp" and
            "kfold".
        metrics: What to score instead of `loss`: any of `assess`'s, such as "r2" and "auc". The frames then
            gain the column `metric`.
        n_replicates: How many data sets to draw.
        n_validation: Rows of the validation set for `select="validation"`. By default, as many as a data set
            has.
        n_population: New rows on which out-of-sample errors are measured, where they have no formula. By
            default 200,000, or 5,000 for a model without coefficients, mae, or a loss or metric of your own.
        intercept: Whether the fitted models have one.
        keep: Whether to keep each replicate's quantities and coefficients.
        seed: A whole number that fixes every random draw. By default one is drawn, and kept in the result.
        options: Keywords of `assess`, for the methods: n_resamples, folds, repeats, resamples, groups,
            sigma2, loss and level.

    Returns:
        A `Simulation`, with each quantity's mean over the replicates and its Monte Carlo error.

    Examples:
        >>> import mcassess as mca
        >>> truth = mca.Truth.gaussian(30, [2, -1, 0, 0, 0, 0])
        >>> procedures = {"all": mca.OLS(), "search": mca.BestSubset("bic")}
        >>> table = mca.simulate(truth, procedures, n_replicates=500, seed=1).to_frame()
        >>> errors = table.query("quantity == 'out_of_sample'").set_index("procedure")
        >>> errors["estimate"].round(2).to_dict()
        {'all': 1.33, 'search': 1.21}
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
