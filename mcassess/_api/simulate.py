"""`simulate`."""

from collections.abc import Mapping
from typing import Any

from .._basics import checks
from .._engine.batches import Batches
from .._engine.fork import survives_fork
from .._engine.job import job
from .._engine.keys import choose_seed, root_key
from .._engine.limits import COMPILED_SPEEDUP, require_memory, require_time
from .._engine.run import run
from .._engine.target import RunsOn
from .._procedures.base import Procedure
from .._results.simulation import Simulation
from .._simulation.experiment import Experiment, Summary, absorb
from .._simulation.truth import Truth
from . import common


@survives_fork
def simulate(
    truth: Truth,
    procedures: Procedure | Mapping[str, Procedure] | None = None,
    *,
    methods: Any = (),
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
        procedures: One, or {name: procedure}. All see the same data sets. By default, `OLS()`.
        methods: Those of `assess` to run inside every replicate.
        n_validation: Rows of the validation set for `select="validation"`. By default, n.
        n_population: New rows on which out-of-sample errors are measured, where they have no formula. By
            default 200,000, or 5,000 for `Custom` or a loss other than squared.
        keep: Whether to keep each replicate's quantities and coefficients.
        options: For the methods, as in `assess`: n_resamples, folds, repeats, resamples, groups,
            sigma2, loss and level.
    """
    seed, count = choose_seed(seed), checks.whole_number("n_replicates", n_replicates)
    experiment = Experiment.of(
        truth,
        root_key(seed),
        procedures,
        methods=methods,
        n_validation=n_validation,
        n_population=n_population,
        intercept=intercept,
        keep=keep,
        **options,
    )
    summaries: dict[str, Summary] = {}
    with job(
        count * experiment.seconds,
        RunsOn.JAX if experiment.needs_jax else RunsOn.KERNELS,
        experiment.data.sample.p,
    ):
        what = f"{count:,} replicates"
        require_time(
            count * experiment.seconds / COMPILED_SPEEDUP,
            what,
            "Lower n_replicates, or run a study, which can be resumed.",
        )
        layouts = experiment.check()
        if keep:
            each = sum(layout.kept_values for layout in layouts.values())
            require_memory(
                8 * count * each,
                f"Keeping {what}",
                "Give keep=False, or run a study with out=, which writes them to disk.",
            )
        size = experiment.block_size()
        run(
            experiment,
            Batches(count, size),
            lambda _, part: absorb(summaries, part),
            label="Simulating",
            values=size * experiment.values,
            remote=True,
        )
    simulation = Simulation(
        truth=repr(truth),
        n_replicates=count,
        seed=seed,
        _layouts=layouts,
        _summaries=summaries,
        _dataset=experiment.data,
    )
    common.warn_of_failures(simulation.n_failed)
    return simulation
