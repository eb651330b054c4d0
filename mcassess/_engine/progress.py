"""One progress bar for the outermost piece of long work."""

import contextlib
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from .options import OPTIONS

_DELAY = 1.0
_REFRESH = 0.2
_TAKEN: ContextVar[bool] = ContextVar("progress_taken", default=False)


def _wanted() -> bool:
    wanted = OPTIONS.get().progress
    if wanted is not None:
        return wanted
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class _Bar:
    """It appears only once the work has taken a while."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._next = time.monotonic() + _DELAY
        self._display: Any = None

    def update(self, done: float) -> None:
        now = time.monotonic()
        if now < self._next:
            return
        self._next = now + _REFRESH
        done = min(done, 1)  # a sum of shares may pass 1 by rounding
        if self._display is None:
            with warnings.catch_warnings(action="ignore"):  # without ipywidgets it warns, and uses text
                from tqdm.auto import tqdm

            layout = "{desc} {percentage:3.0f}% |{bar}| {elapsed} done, {remaining} left"
            self._display = tqdm(
                desc=self._label, total=1, initial=done, leave=False, bar_format=layout, smoothing=0
            )
        self._display.n = done
        self._display.refresh()

    def close(self) -> None:
        if self._display is not None:
            self._display.close()


@contextlib.contextmanager
def progress(label: str | None) -> Iterator[Callable[[float], None]]:
    """Give a function to call with the share of the work that is done."""
    if label is None or _TAKEN.get() or not _wanted():
        yield lambda done: None
        return
    bar = _Bar(label)
    token = _TAKEN.set(True)
    try:
        yield bar.update
    finally:
        _TAKEN.reset(token)
        bar.close()
