"""A record of the fits that raised an error, for a procedure that runs a user's Python."""

from collections.abc import Iterable
from dataclasses import dataclass

_ENOUGH_FAILURES = 100  # if the first so many all fail, the rest are not tried


@dataclass
class FailureLog:
    """Fits are noted in their order, by the one thread that shares them out."""

    first: Exception | None = None
    n_failed: int = 0
    any_succeeded: bool = False

    def note(self, error: Exception | None) -> None:
        if error is None:
            self.any_succeeded = True
            return
        self.n_failed += 1
        if self.first is None:
            self.first = error
        if self.n_failed >= _ENOUGH_FAILURES:
            self.raise_if_all_failed()

    def raise_if_all_failed(self) -> None:
        if self.first is not None and not self.any_succeeded:
            raise self.first


def first_error(logs: Iterable[FailureLog | None]) -> str | None:
    """In words. If every fit of one procedure failed, its error is raised."""
    errors = []
    for log in logs:
        if log is not None and log.first is not None:
            log.raise_if_all_failed()
            errors.append(log.first)
    return f"{type(errors[0]).__name__}: {errors[0]}" if errors else None
