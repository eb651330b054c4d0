"""What a command's work runs within: the reporting of its warnings and errors, and any cluster."""

import contextlib
import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import mcassess as mca

from .._results.base import printable
from . import cache

_CONNECT_SECONDS = 10

# Exit statuses
_FAILURE = 1
_MISTAKE = 2
_INTERRUPTED = 130


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


@contextlib.contextmanager
def reporting(reworded: Callable[[str], str], resumable: bool) -> Iterator[None]:
    """One message for a mistake, and no traceback."""
    resume = " What is finished is saved: run the same command to resume." if resumable else ""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: tell(f"warning: {reworded(str(message))}")
        cache.repair_damaged_entries()
        try:
            yield
        except ValueError as error:
            tell(f"error: {reworded(str(error))}")
            sys.exit(_MISTAKE)
        except BrokenPipeError:  # as in `mcassess ... | head`, which typer ends quietly
            raise
        except OSError as error:
            tell(f"error: {error}.{resume}")
            is_bad_path = isinstance(error, PermissionError | FileNotFoundError | NotADirectoryError)
            sys.exit(_MISTAKE if is_bad_path else _FAILURE)
        except KeyboardInterrupt:
            tell(f"Interrupted.{resume}")
            sys.exit(_INTERRUPTED)


@contextlib.contextmanager
def cluster(workers: int | None, scheduler: str | None) -> Iterator[None]:
    """Send the work to so many local processes, or to that Dask scheduler, if either is given."""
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
