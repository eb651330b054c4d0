"""The routes by which the package computes one thing, by name.

`taking(name)` sends work down a route whatever its size, and fails unless that route's own code ran.
So a threshold that moves cannot empty a test.
"""

import contextlib
from collections import Counter
from typing import NamedTuple
from unittest import mock

import numpy as np

import mcassess as mca
from mcassess._basics import tolerances
from mcassess._engine import kernel as backend
from mcassess._linear import moments
from mcassess._linear.factor import Factor
from mcassess._methods import bootstrap
from mcassess._procedures import lasso as lasso_procedure
from mcassess._procedures import lasso_kernels as lasso
from mcassess._procedures import ridge
from mcassess._schemes import held_out
from mcassess._search import exact
from mcassess._search.bound import on_factors, stage
from mcassess._search.bound.tree import Tree
from mcassess._search.enumeration.descent import Descent
from mcassess._search.enumeration.driver import Enumeration
from mcassess._search.objective import Objective
from mcassess._search.stepwise import walkers
from mcassess._simulation import experiment, fixed_models, sources


class Route(NamedTuple):
    """Patches are (owner, name, value). The witness, an (owner, name) or a compiled kernel, must run."""

    patches: list
    witness: tuple | str
    compiled: bool | None = False  # None leaves that to the test


def _always(value):
    return lambda *_: value


_BY_BOUNDS = [(exact, "_is_small", _always(False)), (exact, "_enumerates", _always(False))]
_ON_FACTORS = [*_BY_BOUNDS, (tolerances, "BOUND_USABLE_CONDITION", 0), (exact, "_most_parts", _always(0))]
_ENUMERATED = [(exact, "_is_small", _always(False)), (exact, "_enumerates", _always(True))]
_NOT_FUSED = [(fixed_models.FixedModels, "of", _always(None))]

SEARCHES = {
    "enumeration": Route(_ENUMERATED, (Enumeration, "run")),
    "tree": Route(_BY_BOUNDS, (Tree, "_children")),
    "cramped tree": Route([*_BY_BOUNDS, (stage, "capacity", _always(2))], (Tree, "_children")),
    "compiled tree": Route(_BY_BOUNDS, "judge", compiled=True),
    "parts": Route([*_BY_BOUNDS, (exact, "_most_parts", _always(100))], (Objective, "within")),
    "factors": Route(_ON_FACTORS, (on_factors, "search")),
    "cramped factors": Route([*_ON_FACTORS, (on_factors, "_BATCH", 2)], (on_factors, "search")),
}
ROUTES = SEARCHES | {
    "compiled enumeration": Route(_ENUMERATED, "screen", compiled=True),
    "compiled leaves": Route([], "all_leaves", compiled=True),
    "last terms by boxes": Route([], (Descent, "_by_boxes")),
    "last terms by lists": Route([], (Descent, "_by_lists")),
    "steps on moments": Route([], (walkers.MomentWalker, "advance")),
    "steps on factors": Route([(tolerances, "STEPWISE_CONDITION", 0)], (Factor, "tableau")),
    "general bootstrap": Route([], (bootstrap, "_general")),
    "fused bootstrap": Route([], "bootstrap_least_squares", compiled=True),
    "general replicates": Route(_NOT_FUSED, (experiment.DataSets, "block"), compiled=None),
    "fused replicates": Route([], (fixed_models.FixedModels, "measure"), compiled=None),
    "sorted folds": Route([(held_out, "_WORTH_SORTING", 0)], (held_out._SortedRows, "predictions"), None),
    "huge rows": Route([(sources, "_HUGE_VALUES", 1)], (sources.Gaussian, "_huge_rows"), None),
    "lasso by sweeps": Route([], (lasso, "knots")),
    "lasso by outer products": Route([(moments, "WIDE", 0)], (lasso, "knots_of_wide")),
    "lasso from rows": Route(
        [(lasso, "optimal", lambda M, slopes, alphas: np.zeros(alphas.shape, bool))],
        (lasso_procedure, "_by_least_distance"),
    ),
    "ridge from moments": Route([(ridge.Ridge, "_is_wide", False)], (ridge, "_from_moments")),
    "ridge from rows": Route([(ridge.Ridge, "_is_wide", True)], (ridge, "_from_rows")),
    "ridge by singular values": Route([(ridge, "_WORST_CONDITION", 0)], (ridge, "_singular")),
}


@contextlib.contextmanager
def compiled_kernels():
    """Counts the calls of each."""
    calls = Counter()
    run_compiled = backend._run_compiled

    def counted(kernel, *arguments):
        calls[kernel.function.__name__] += 1
        return run_compiled(kernel, *arguments)

    with mock.patch.object(backend, "_run_compiled", counted):
        yield calls


@contextlib.contextmanager
def compilations():
    """Lists the programs that JAX lowers, which it does before it compiles one or reads it from a cache."""
    import jax

    seen = []

    def listen(event, seconds, **details):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield seen
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


@contextlib.contextmanager
def _calls_of(owner, name):
    calls = Counter()
    function = getattr(owner, name)

    def counted(*arguments, **keywords):
        calls[owner, name] += 1
        return function(*arguments, **keywords)

    with mock.patch.object(owner, name, counted):
        yield calls


@contextlib.contextmanager
def taking(name, at_least=1):
    route = ROUTES[name]
    with contextlib.ExitStack() as stack:
        for patch in route.patches:
            stack.enter_context(mock.patch.object(*patch))
        if route.compiled is not None:
            stack.enter_context(mca.options(compile_above=0 if route.compiled else np.inf))
        is_kernel = isinstance(route.witness, str)
        calls = stack.enter_context(compiled_kernels() if is_kernel else _calls_of(*route.witness))
        yield
    assert calls[route.witness] >= at_least, f"The route {name!r} ran {calls[route.witness]} times."
