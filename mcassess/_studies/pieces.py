"""The stored form of a run of replicates: a NumPy archive with a JSON header, and no pickles."""

import io
import json
from typing import Any

import numpy as np

from .._simulation.summary import Summary, part_deviations
from .._simulation.tally import Tally

_TALLY = ("count", "mean", "comoment", "error_sum")
_INTERVAL = "interval:"


def encode(header: dict[str, Any], summaries: dict[str, Summary]) -> bytes:
    """Procedures go by their place in the header's list, since their names are users' text."""
    arrays: dict[str, Any] = {"header": np.array(json.dumps(header | {"procedures": list(summaries)}))}
    for place, summary in enumerate(summaries.values()):
        fields = {name: getattr(summary.tally, name) for name in _TALLY}
        fields |= {
            "part_sums": summary.part_sums,
            "part_products": summary.part_products,
            "counts": np.array([summary.n_failed, summary.n_lost_rank]),
        }
        fields |= {_INTERVAL + method: np.concatenate(parts) for method, parts in summary.intervals.items()}
        arrays |= {f"{place}.{name}": array for name, array in fields.items()}
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def header_of(content: bytes) -> dict[str, Any]:
    with np.load(io.BytesIO(content)) as archive:
        return json.loads(archive["header"].item())


def decode(content: bytes) -> dict[str, Summary]:
    summaries = {}
    with np.load(io.BytesIO(content)) as archive:
        for place, name in enumerate(header_of(content)["procedures"]):
            fields = {key.partition(".")[2]: archive[key] for key in archive if key.startswith(f"{place}.")}
            intervals = {
                key.removeprefix(_INTERVAL): [array]
                for key, array in fields.items()
                if key.startswith(_INTERVAL)
            }
            tally = Tally(*(fields[key] for key in _TALLY))
            products = fields["part_products"] if "part_products" in fields else _products_of_means(fields)
            summaries[name] = Summary(
                tally,
                fields["part_sums"],
                products,
                int(fields["counts"][0]),
                int(fields["counts"][1]),
                intervals,
            )
    return summaries


def _products_of_means(fields: dict[str, np.ndarray]) -> np.ndarray:
    """Format 1 has only each part's mean error, so it is taken to be off by the same in every replicate."""
    count = fields["count"]
    mean = np.einsum("gs,gsq->sq", count, fields["mean"]) / np.maximum(count.sum(0), 1)[:, None]
    return part_deviations(fields["part_sums"])[..., None] * mean[:, None]
