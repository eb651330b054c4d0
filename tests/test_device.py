import subprocess
import sys
from pathlib import Path

import pytest

from .on_device import CHECKS


@pytest.mark.parametrize("name", CHECKS)
def test_with_an_accelerators_routes(name):
    CHECKS[name]()


def test_the_checks_run_without_test_tools():
    script = (
        "import sys; sys.modules.update(pytest=None, hypothesis=None, sklearn=None); "
        "from tests.on_device import CHECKS; CHECKS['backward_elimination']()"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=Path(__file__).parents[1]
    )
    assert run.returncode == 0, run.stderr
