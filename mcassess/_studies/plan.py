"""A study's arguments, checked in every cell before any work."""

import platform
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from .._basics import checks
from .._basics.version import version_of
from .._engine.random import choose_seed
from .._engine.target import RunsOn, Workload, where_work_runs
from .._families.gaussian import GAUSSIAN
from .._procedures.base import Procedure
from .._procedures.checked import usual_procedure
from .._simulation.experiment import Experiment
from .._simulation.setup import Setup, named_procedures
from .._simulation.truth import Truth
from .folder import saved_seed
from .grid import Cell, cells_of
from .identity import described, identity_of
from .stopping import StoppingRule

_RECORDED_PACKAGES = ("mcassess", "jax", "jaxlib", "numpy", "pandas")


class Recipe(NamedTuple):
    """What makes an experiment of any cell."""

    truth: Callable[..., Truth]
    procedures: dict[str, Procedure]
    seed: int
    keep: bool
    options: dict[str, Any]

    def experiment(self, cell: Cell) -> Experiment:
        truth = self.truth(**cell.arguments)
        setup = Setup.of(truth, cell.key(self.seed), self.procedures, keep=self.keep, **self.options)
        return Experiment.of(setup)


class Survey(NamedTuple):
    """What the cells need, found by setting up each of them."""

    seconds: float  # for one replicate of every cell
    runs_on: RunsOn
    workload: Workload  # of the most replicates that the cells may run

    @classmethod
    def of(cls, cells: list[Cell], recipe: Recipe, stopping: StoppingRule) -> Self:
        seconds = []
        runs_on = []
        workloads = []
        by_shape = {}
        for cell in cells:
            try:
                experiment = recipe.experiment(cell)
                stopping.require_reachable(experiment)
            except ValueError as error:
                raise ValueError(f"In the cell ({cell}): {error}" if cell.values else str(error)) from error
            seconds.append(experiment.setup.seconds)
            runs_on.append(experiment.setup.runs_on)
            workloads.append(experiment.setup.workload(stopping.most))
            sample = experiment.setup.data.sample
            by_shape[sample.n, sample.p] = workloads[-1].compile_seconds
        whole = replace(Workload.of_all(workloads), compile_seconds=sum(by_shape.values()))
        return cls(sum(seconds), RunsOn.together(runs_on), whole)


@dataclass(frozen=True, eq=False)
class StudyPlan:
    """A study that is ready to run. It holds no experiments, since there may be too many for memory."""

    cells: list[Cell]
    recipe: Recipe
    stopping: StoppingRule
    survey: Survey
    identity: dict[str, Any]
    extent: dict[str, Any]  # as JSON, the arguments in which runs that share a folder may differ

    @classmethod
    def of(
        cls,
        truth: Any,
        grid: Any,
        procedures: Any,
        *,
        n_replicates: Any,
        target_mcse: Any,
        constants: Mapping[str, Any] | None,
        path: Path | None,
        keep: Any,
        seed: Any,
        spec: str | None,
        options: dict[str, Any],
    ) -> Self:
        if not callable(truth):
            raise ValueError(
                f"truth={checks.brief(truth)} is not allowed: give a function from grid values to a Truth."
            )
        cells = cells_of(grid, constants)
        stopping = StoppingRule.of(n_replicates, target_mcse)
        if procedures is None:
            first = truth(**cells[0].arguments)
            procedures = usual_procedure(first._family if isinstance(first, Truth) else GAUSSIAN)
        named = named_procedures(procedures)
        if seed is None and path is not None:
            seed = saved_seed(path)
        recipe = Recipe(truth, named, choose_seed(seed), keep, options)
        survey = Survey.of(cells, recipe, stopping)
        extent = {
            "axes": list(cells[0].values),
            "grid": described(grid),
            "constants": described(constants),
            "n_replicates": stopping.most,
            "target_mcse": stopping.targets,
            "spec": spec,
        }
        return cls(cells, recipe, stopping, survey, identity_of(recipe.seed, named, options), extent)

    def experiment(self, cell: Cell) -> Experiment:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the survey gave them
            return self.recipe.experiment(cell)

    def saved_as(self, identity: dict[str, Any]) -> Self:
        """The same study, with its methods in the order that a folder's pieces have them."""
        options = self.recipe.options
        if isinstance(identity.get("methods"), list):
            options = options | {"methods": identity["methods"]}
        return replace(self, identity=identity, recipe=self.recipe._replace(options=options))

    def record(self) -> dict[str, Any]:
        """Call it inside the job, which decides the device."""
        return {
            "identity": self.identity,
            **self.extent,
            "versions": _versions(),
            "device": where_work_runs(),
        }


def _versions() -> dict[str, str]:
    versions = {name: version_of(name) for name in _RECORDED_PACKAGES}
    return versions | {"python": platform.python_version()}
