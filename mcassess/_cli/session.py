"""What surrounds every command: a cluster, and how results and errors appear."""

import contextlib
import json
import logging
import math
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

import mcassess as mca

from .._results.base import printable
from . import cache

_COMPILE_ABOVE = 1.5  # seconds; a command runs once, so compiling must repay itself at once
_CONNECT_SECONDS = 10


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


@contextlib.contextmanager
def reporting(resumable: bool = False) -> Iterator[None]:
    """One message for a mistake, and no traceback."""
    resume = " What is finished is saved: run the same command to resume." * resumable
    with warnings.catch_warnings(), mca.options(compile_above=_COMPILE_ABOVE):
        warnings.showwarning = lambda message, *_, **__: tell(f"warning: {message}")
        cache.repair_damaged_entries()
        try:
            yield
        except ValueError as error:
            tell(f"error: {error}")
            sys.exit(2)
        except BrokenPipeError:
            raise
        except OSError as error:
            tell(f"error: {error}.{resume}")
            sys.exit(2 if isinstance(error, PermissionError | FileNotFoundError | NotADirectoryError) else 1)
        except KeyboardInterrupt:
            tell(f"Interrupted.{resume}")
            sys.exit(130)


@contextlib.contextmanager
def cluster(workers: int | None, scheduler: str | None) -> Iterator[None]:
    if workers is None and scheduler is None:
        yield
        return
    if workers is not None and scheduler is not None:
        raise ValueError("Give either --workers or --scheduler.")
    try:
        import distributed
    except ModuleNotFoundError:
        raise ValueError(
            "--workers and --scheduler need Dask. Install it with: pip install distributed"
        ) from None
    with contextlib.ExitStack() as stack:
        address: Any = scheduler
        if workers is not None:
            address = stack.enter_context(local_cluster(workers))
        try:
            client = stack.enter_context(distributed.Client(address, timeout=_CONNECT_SECONDS))
        except OSError:
            raise ValueError(f"No Dask scheduler answers at {scheduler}. Check --scheduler.") from None
        if workers is not None:
            client.run(cache.repair_damaged_entries)
        with mca.options(client=client):
            yield


def local_cluster(workers: int) -> Any:
    """One-core processes on loopback, with no dashboard."""
    import distributed

    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address=None,
        silence_logs=logging.ERROR,
        env={"PJRT_NPROC": "1"},
    )


def require_plot_file(path: Path | None) -> None:
    if path is None:
        return
    from matplotlib.backend_bases import FigureCanvasBase

    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes() or not path.parent.is_dir():
        raise ValueError(
            f"--plot {path} cannot be written. Give a .png, .pdf or .svg file in a folder that exists."
        )


def show(result: Any, as_json: bool, plot: Path | None, predictors: pd.DataFrame | None = None) -> None:
    """With --json, standard output holds the records alone."""
    notes = []
    if predictors is not None:
        factors = [
            f"{name} ({column.nunique()} levels)"
            for name, column in predictors.items()
            if column.dtype.kind not in "fiub"
        ]
        notes = [f"Taken as factors: {', '.join(factors) or 'none'}."] + ["No rows were dropped."] * (
            not result.n_dropped
        )
    if as_json:
        frame = result.to_frame()
        records = (frame if isinstance(frame.index, pd.RangeIndex) else frame.reset_index()).to_dict(
            "records"
        )
        print(json.dumps([{key: _json_value(value) for key, value in record.items()} for record in records]))
        tell(" ".join([*notes, f"Seed {result.seed}."]))
    else:
        print(result, *map(printable, notes), sep="\n")
    if plot is not None:
        import matplotlib

        matplotlib.use("Agg")
        axes = result.plot()
        getattr(axes, "flat", [axes])[0].figure.savefig(plot, dpi=150)


def _json_value(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
