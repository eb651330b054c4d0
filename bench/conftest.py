"""Time a public call beside its peers, and print one table at the end."""

import time

import pytest

import mcassess as mca

from .peers import r
from .timing import IN_A_LOOP, best_of, machine, print_table, show, timed

ROWS = []


class Race:
    def __init__(self, benchmark):
        self._benchmark = benchmark

    def ours(self, job, call):
        time.sleep(0.3)  # a peer's threads spin for a while after it returns
        self._job, (self._first, result) = job, timed(call)
        with mca.options(compile_above=IN_A_LOOP):
            again = timed(call)[0]
            self._benchmark.pedantic(call, rounds=1 if again > 10 else 5 if again > 0.05 else 30)
        self.warm = min(again, self._benchmark.stats.stats.min)
        return result

    def record(self, peer, seconds, target=""):
        self._benchmark.extra_info[peer] = seconds
        digits = 2 if seconds and seconds < 2 * self.warm else 1
        ratio = f"{seconds / self.warm:.{digits}f}x" if seconds else ""
        ROWS.append([self._job, show(self._first), show(self.warm), peer, show(seconds), ratio, target])

    def peer(self, name, call, target="", scale=1):
        """`scale` is for a peer that is given only that fraction of the job."""
        call()  # Numba compiles
        seconds, result = best_of(call)
        self.record(name, seconds / scale, target)
        return result

    def in_r(self, package, job, X, y, target="", scale=1, draws=0, name=None):
        if not r.has(package):
            return self.record(f"{package} (not installed)", None, target)
        seconds, result = r.run(job, X, y, draws)
        self.record(name or package, seconds / scale, target)
        return result


@pytest.fixture
def race(benchmark):
    return Race(benchmark)


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section(machine())
    print_table(
        ["job", "first call", "warm", "peer", "its time", "ratio", "must / aim"], ROWS, terminalreporter.line
    )
