"""The stored form of a run of replicates: a NumPy archive with a JSON header, and no pickles."""

import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._simulation.central import Central
from .._simulation.coefficients import CoefficientSums
from .._simulation.summary import Summary, part_deviations
from .._simulation.tally import Tally

FORMAT = 2  # of the pieces, and of the folder that holds them

_TALLY = ("count", "mean", "comoment", "error_sum")
_INTERVAL = "interval:"
_PAIR = "pair:"


def encode(header: dict[str, Any], summaries: dict[str, Summary]) -> bytes:
    """Procedures go by their place in the header's list, since their names are users' text."""
    header = header | {"procedures": list(summaries)}
    arrays: dict[str, Any] = {"header": np.array(json.dumps(header))}
    for place, summary in enumerate(summaries.values()):
        for name, array in _fields_of(summary, list(summaries)).items():
            arrays[f"{place}.{name}"] = array
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def header_of(content: bytes) -> dict[str, Any]:
    with np.load(io.BytesIO(content)) as archive:
        return json.loads(archive["header"].item())


def decode(content: bytes) -> dict[str, Summary]:
    summaries = {}
    with np.load(io.BytesIO(content)) as archive:
        keys = header_of(content)["procedures"]
        for place, key in enumerate(keys):
            summaries[key] = _summary_of(_with_prefix(f"{place}.", archive), keys)
    return summaries


def _fields_of(summary: Summary, keys: list[str]) -> dict[str, np.ndarray]:
    fields = {name: getattr(summary.tally, name) for name in _TALLY}
    fields["part_sums"] = summary.part_sums
    fields["part_products"] = summary.part_products
    fields["counts"] = np.array([summary.n_failed, summary.n_lost_rank])
    fields["separated"] = np.array(summary.n_separated)
    for method, parts in summary.intervals.items():
        fields[_INTERVAL + method] = np.concatenate(parts)
    for other, pair in summary.pairs.items():
        fields[f"{_PAIR}{keys.index(other)}"] = pair.values
    if summary.coefficients is not None:
        fields["coefficients"] = np.stack(
            [summary.coefficients.estimates.values, summary.coefficients.intervals]
        )
    return fields


def _summary_of(fields: dict[str, np.ndarray], keys: list[str]) -> Summary:
    n_failed, n_lost_rank = fields["counts"]
    of_coefficients = fields.get("coefficients")
    return Summary(
        tally=Tally(**{name: fields[name] for name in _TALLY}),
        part_sums=fields["part_sums"],
        part_products=fields["part_products"] if "part_products" in fields else _products_of_means(fields),
        n_failed=int(n_failed),
        n_lost_rank=int(n_lost_rank),
        n_separated=int(fields.get("separated", 0)),  # format 1 has only least squares
        intervals={method: [array] for method, array in _with_prefix(_INTERVAL, fields).items()},
        coefficients=None
        if of_coefficients is None
        else CoefficientSums(Central(of_coefficients[0]), of_coefficients[1]),
        pairs={keys[int(place)]: Central(array) for place, array in _with_prefix(_PAIR, fields).items()},
    )


def _with_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Those whose names start with it, by the rest of their names."""
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def _products_of_means(fields: dict[str, np.ndarray]) -> np.ndarray:
    """Format 1 has only each part's mean error, so it is taken to be off by the same in every replicate."""
    count = fields["count"]
    mean = np.einsum("gs,gsq->sq", count, fields["mean"]) / np.maximum(count.sum(0), 1)[:, None]
    return part_deviations(fields["part_sums"])[..., None] * mean[:, None]
