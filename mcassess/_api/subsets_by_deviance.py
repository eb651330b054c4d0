"""`all_subsets` and `best_subsets` for the families other than the Gaussian."""

from typing import Any, cast

import numpy as np

from .._blocks.block import Block
from .._engine.limits import COMPILED_SPEEDUP, NO_DEADLINE, Deadline, in_words, require_memory, require_time
from .._engine.random import root_key
from .._engine.target import UNLIMITED, job
from .._glm.criteria import DevianceCriteria
from .._glm.fits import start_for
from .._input.design import Design
from .._linear.criteria import Criterion
from .._methods.subset_errors import held_out_losses
from .._procedures.glm.cost import cost_of_fits
from .._results.subsets import Subsets
from .._search import bitsets
from .._search.likelihood import exact, listing
from .._search.objective import Found, Objective
from .._search.space import Space
from .._search.top_k import places, ranked
from .scoring import Scoring
from .winners import Winners

_BYTES_A_SUBSET = 64


def subsets_by_deviance(
    design: Design,
    space: Space,
    scoring: Scoring,
    n_best: int | None,
    folds: Any,
    test: Any,
    seed: int,
    deadline: Deadline = NO_DEADLINE,
) -> Subsets:
    """All of them; or the `n_best` of each size, which a search finds unless a held-out loss ranks them."""
    sample = design.sample
    split = scoring.folds(design, folds)
    test_set = None if test is None else design.test_set(test, space.allowed)
    block = design.block(root_key(seed))
    criteria = DevianceCriteria.of(block)
    held_out = scoring.measured[1:]
    searches = n_best is not None and scoring.by not in held_out

    n_scored = min(space.count(), cast(int, n_best) * (space.max_size + 1) if searches else UNLIMITED)
    refits = {"test_loss": 1, "kfold": split.count, "loocv": sample.n_units}
    n_fits: float = n_scored * (1 + sum(refits[name] for name in held_out))
    cost = cost_of_fits(sample, kernels=2)
    what = (
        f"Fitting {in_words(space.count() if not searches else n_scored)} subsets of {len(space.free)} terms"
    )
    remedy = (
        "Give a max_size, or use best_subsets, which finds the best of each size without fitting them all."
    )
    require_time(n_fits * cost.seconds / COMPILED_SPEEDUP, what, remedy)
    require_memory(n_scored * _BYTES_A_SUBSET, what, remedy)
    if searches:
        if not deadline.is_set:
            exact.require_feasible(space, cost.seconds)
        n_fits += exact.expected_fits(space, by_criterion=False)

    work = cost.workload(min(n_fits * cost.seconds, deadline.seconds), cost.compile_seconds)
    with job(work, cost.runs_on.in_steps, sample.p):
        criterion = Criterion(scoring.by, criteria) if scoring.by in criteria.names else None
        found = (
            _best(block, space, criterion, cast(int, n_best), deadline) if searches else _every(block, space)
        )
        terms = bitsets.unpack(found.codes, len(sample.terms))
        measured = {
            "deviance": found.scores["rss"],
            **held_out_losses(block, terms, held_out, split, test_set),
        }

    kept: Any = slice(None)
    if n_best is not None and not searches:
        sizes = terms.sum(1)
        order = ranked(sizes, measured[scoring.by])
        kept = order[places(sizes[order]) < n_best]
    winners = Winners.of(design, space)
    may_lack_winners = searches and found.proven and scoring.by == "deviance" and space.ranks_vary
    return Subsets(
        scores=scoring.columns(criteria),
        by=scoring.by,
        proven=found.proven,
        seed=seed,
        n_dropped=design.n_dropped,
        missing=design.missing,
        response_note=design.response_note,
        _terms=space.terms,
        _codes=found.codes[kept],
        _rank=found.rank[kept],
        _measured={name: values[kept] for name, values in measured.items()},
        _criteria=criteria,
        _refit=winners.refit,
        _search=winners.search if may_lack_winners else None,
        _chosen=scoring.named,
        _loss_per_misfit=0.5 if sample.family.has_classes else 1.0,
        _lists_all=n_best is not None,
    )


def _best(block: Block, space: Space, criterion: Criterion | None, n_best: int, deadline: Deadline) -> Found:
    objective = Objective.of_each_size(space, 1, n_best, criterion)
    return objective.found(exact.search(block, objective, deadline))


def _every(block: Block, space: Space) -> Found:
    start = start_for(block, space.allowed[space.terms.owner])
    parts = []
    for terms in space.listed(listing.AT_ONCE):
        problems = np.zeros(len(terms), int)
        fitted = listing.fit_listed(block, problems, terms, start[:, problems])
        parts.append(Found.of_one_problem(bitsets.pack(terms), fitted.rank, {"rss": fitted.deviance}, True))
    return Found.joined(parts, [0] * len(parts))
