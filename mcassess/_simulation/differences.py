"""Differences between two procedures, paired over the same replicates."""

import itertools

import numpy as np

from .._basics.means import jackknife_error, mean_and_error
from . import population_error
from .central import Central
from .means import by_part, measured_on_population, without_each_group
from .summary import Layout, Summary
from .tally import Figure

_MOST_PROCEDURES = 30  # beyond them, the pairs would cost more than the fits


def are_comparable(one: Layout, other: Layout) -> bool:
    """A path is set against a single model at each of its steps, and against a like path step by step."""
    return one.metric == other.metric and (one.steps == other.steps or None in (one.steps, other.steps))


def _shared(one: Layout, other: Layout) -> list[str]:
    return sorted(set(one.quantities) & set(other.quantities))


def add_pairs(
    layouts: dict[str, Layout], values: dict[str, np.ndarray], summaries: dict[str, Summary]
) -> None:
    """From (S, Q, N) values, which are NaN where a replicate is not counted.

    Of two layouts, that with the later key holds the moments of its values less the other's.
    """
    if len({layout.procedure for layout in layouts.values()}) > _MOST_PROCEDURES:
        return
    for earlier, later in itertools.combinations(sorted(layouts), 2):
        if are_comparable(layouts[earlier], layouts[later]):
            shared = _shared(layouts[earlier], layouts[later])
            one, other = (
                values[key][:, [layouts[key].quantities.index(name) for name in shared]]
                for key in (later, earlier)
            )
            with np.errstate(invalid="ignore"):
                summaries[later].pairs[earlier] = Central.of(one - other)


class Differences:
    """Of the summaries of one simulation."""

    def __init__(self, layouts: dict[str, Layout], summaries: dict[str, Summary]) -> None:
        self._layouts = layouts
        self._summaries = summaries
        self._left_out = {key: without_each_group(layout, summaries[key]) for key, layout in layouts.items()}
        self._by_part = {
            key: by_part(layout, summaries[key])
            for key, layout in layouts.items()
            if layout.has_errors and (population_error.is_sampled(summaries[key]))
        }

    def between(self, key: str, baseline: str) -> dict[str, Figure]:
        """(S,) for each quantity that both report: the first's less the baseline's.

        The jackknife over groups of replicates serves for what is no mean, and where no pairs were kept.
        """
        one = self._left_out[key]
        other = self._left_out[baseline]
        present = (self._summaries[key].tally.count > 0) & (self._summaries[baseline].tally.count > 0)
        paired = self._from_pairs(key, baseline)
        found = {}
        for name in (*self._layouts[key].reported, *self._layouts[key].ratios):
            if name not in one or name not in other:
                continue
            with np.errstate(invalid="ignore"):
                gaps = one[name] - other[name]
            figure = paired.get(name) or Figure(gaps[0], jackknife_error(gaps[1:], present))
            found[name] = self._with_the_populations_error(figure, name, key, baseline)
        return found

    def _from_pairs(self, key: str, baseline: str) -> dict[str, Figure]:
        pair = self._summaries[max(key, baseline)].pairs.get(min(key, baseline))
        if pair is None:
            return {}
        layout = self._layouts[key]
        with np.errstate(all="ignore"):
            means, errors = pair.mean()
        sign = 1 if key > baseline else -1
        shared = _shared(layout, self._layouts[baseline])
        found = {name: Figure(sign * means[:, place], errors[:, place]) for place, name in enumerate(shared)}
        for name, ratio in layout.ratios.items():
            difference, error = found[measured_on_population(layout)]
            found[name] = Figure(difference / ratio.divisor, error / ratio.divisor)
        return found

    def _with_the_populations_error(self, figure: Figure, name: str, key: str, baseline: str) -> Figure:
        """Two procedures that are scored on the same sample of new rows share most of its error."""
        parts = [self._by_part.get(one, {}).get(name) for one in (key, baseline)]
        if all(values is None for values in parts):
            return figure
        one, other = (0 if values is None else values for values in parts)
        with np.errstate(invalid="ignore"):
            return figure.widened(mean_and_error(np.transpose(one - other))[1])
