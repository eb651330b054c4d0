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
from mcassess._engine import draws, fusion, kernel
from mcassess._engine.batches import Pace
from mcassess._linear import moments, solve, squares, sweep
from mcassess._linear.factor import Factor
from mcassess._metrics import resamples
from mcassess._procedures import inner_folds
from mcassess._procedures.ols.fused_replicates import FixedModels
from mcassess._procedures.penalised import lasso, lasso_path, spectrum
from mcassess._schemes import held_out
from mcassess._search import exact, few_terms
from mcassess._search.bound import on_factors, stage
from mcassess._search.bound.tree import Tree
from mcassess._search.enumeration.descent import Descent
from mcassess._search.enumeration.driver import Enumeration
from mcassess._search.likelihood import exact as by_deviance
from mcassess._search.objective import Objective
from mcassess._search.stepwise import walkers
from mcassess._simulation import quantities
from mcassess._simulation.data_sets import DataSets


class Route(NamedTuple):
    """Patches are (owner, name, value). The witness, an (owner, name) or a compiled kernel, must run."""

    patches: list
    witness: tuple | str
    compiled: bool | None = False  # None leaves that to the test


def _always(value):
    return lambda *_: value


_NOT_FEW = (few_terms, "suits", lambda *_, **__: False)
_BY_BOUNDS = [_NOT_FEW, (exact, "_is_small", _always(False)), (exact, "_enumerates", _always(False))]
_ON_FACTORS = [*_BY_BOUNDS, (tolerances, "BOUND_USABLE_CONDITION", 0), (exact, "_most_parts", _always(0))]
_ENUMERATED = [_NOT_FEW, (exact, "_is_small", _always(False)), (exact, "_enumerates", _always(True))]
_WIDE_ROWS = "has_more_columns_than_rows"


def _chosen_by(chooser, name, compiled=None):
    """The route of that name in a module whose `_route` gives a function."""
    return Route([(chooser, "_route", lambda *_: getattr(chooser, name))], (chooser, name), compiled)


_NOT_TRACED = (Pace, "fuses", False)
_NOT_FUSED = [(FixedModels, "of", _always(None))]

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
    "metrics from shared sums": Route([(resamples, "_by_one_metric", None)], (resamples, "_from_sums")),
    "metrics one by one": Route([], (resamples, "_by_one_metric"), None),
    "deviances by bounds": Route(
        [(by_deviance, "_lists_all", _always(False))], (by_deviance._Tree, "search")
    ),
    "deviances of every subset": Route(
        [(by_deviance, "_lists_all", _always(True))], (by_deviance, "offer_every_subset")
    ),
    "quadrature": Route([], (quantities, "score_grid"), None),
    "few terms": Route([], (few_terms, "winners")),
    "pruning": Route([_NOT_FEW], (exact, "_by_pruning")),
    "draws done again": Route([], (fusion, "_patched"), None),
    "inner folds done again": Route([], (inner_folds, "_from_predictions"), None),
    "inner folds from moments": Route([], (inner_folds, "_test_folds"), None),
    "inner folds from predictions": Route(
        [(squares, "_FEW_MODELS", 99)], (inner_folds, "_from_predictions"), None
    ),
    "compiled enumeration": Route(_ENUMERATED, "screen", compiled=True),
    "compiled leaves": Route([], "all_leaves", compiled=True),
    "last terms by boxes": Route([], (Descent, "_by_boxes")),
    "last terms by lists": Route([], (Descent, "_by_lists")),
    "steps on moments": Route([], (walkers.MomentWalker, "advance")),
    "steps on factors": Route([(tolerances, "STEPWISE_CONDITION", 0)], (Factor, "orthogonalised")),
    "general bootstrap": Route([], (draws, "result_of")),
    "fused bootstrap": Route([], "whole_batch", compiled=True),
    "general replicates": Route(_NOT_FUSED, (DataSets, "block"), compiled=None),
    "fused replicates": Route([], (FixedModels, "__call__"), compiled=None),
    "sorted folds": Route(
        [_NOT_TRACED, (held_out, "_WORTH_SORTING", 0)], (held_out._FromSortedRows, "predictions"), None
    ),
    "moments all at once": _chosen_by(moments, "_all_at_once"),
    "moments by BLAS": _chosen_by(moments, "_all_at_once_by_blas"),
    "moments one by one": _chosen_by(moments, "_one_by_one"),
    "a stack's moments": Route([], (moments, "_a_few_designs_at_once")),
    "sweep by LAPACK": Route([], (sweep, "_all_at_once")),
    "solve by panels": _chosen_by(solve, "_by_panels", True),
    "solve entry by entry": _chosen_by(solve, "_entry_by_entry", False),
    "solve by Cholesky": _chosen_by(solve, "_by_cholesky", False),
    "lasso by sweeps": Route([], (lasso_path, "_by_sweeps")),
    "lasso by compiled sweeps": Route([], "_sweep_on", compiled=True),
    "lasso by a few sweeps at a time": Route([(lasso_path, "_SPARE_KNOTS", -6)], (lasso_path, "_sweep_on")),
    "lasso by outer products": Route([(lasso_path, "_WIDE", 0)], (lasso_path, "_by_outer_products")),
    "lasso from rows": Route(
        [(lasso_path, "is_optimal", lambda M, slopes, alphas: np.zeros(alphas.shape, bool))],
        (lasso, "_by_least_distance"),
    ),
    "ridge from moments": Route([(spectrum, _WIDE_ROWS, _always(False))], (spectrum, "_from_moments")),
    "ridge from rows": Route([(spectrum, _WIDE_ROWS, _always(True))], (spectrum, "_from_rows")),
    "ridge by singular values": Route([(tolerances, "RIDGE_CONDITION", 0)], (spectrum, "_singular")),
}


@contextlib.contextmanager
def compiled_kernels():
    """Counts the calls of each."""
    calls = Counter()
    run_compiled = kernel._run_compiled

    def counted(called, *arguments):
        calls[called.function.__name__] += 1
        return run_compiled(called, *arguments)

    with mock.patch.object(kernel, "_run_compiled", counted):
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
