import subprocess
import sys
from pathlib import Path

import jax
import pytest

from mcassess._kernels import backend

from .on_device import CHECKS


@pytest.mark.parametrize("name", CHECKS)
def test_with_an_accelerators_routes(name):
    CHECKS[name]()


def test_the_checks_import_no_test_tools():
    script = "import sys, tests.on_device; print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        check=True,
        cwd=Path(__file__).parents[1],
    )
    assert {"pytest", "hypothesis", "sklearn"}.isdisjoint(run.stdout.split())


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_compiler_options_are_for_the_cpu_alone(platform, monkeypatch):
    monkeypatch.setattr(jax, "jit", lambda function, compiler_options: compiler_options)
    assert bool(backend._jit.__wrapped__(print, platform, True, True, False, ())) == (platform == "cpu")
