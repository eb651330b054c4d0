"""What a fit by maximum likelihood costs."""

from ..._blocks.block import Sample
from ..._blocks.fits import Cost
from ..._engine.target import RunsOn, present_target
from ..._linear.moments import is_wide
from ..base import keeps_its_rank

_STEPS = 5


def cost_of_fits(sample: Sample, fits: float = 1, models: int = 1, kernels: int = 1) -> Cost:
    """So many `fits` that give so many `models`, by so many `kernels`."""
    n = sample.n
    q = sample.p + 1
    seconds = 1e-9 * _STEPS * fits * (n * (22 + 0.04 * q * q) + (10 + 0.1 * q) * q * q)
    return Cost(
        seconds + 6e-8 * n * models,
        values=max(n * models, (q + 1) ** 2),
        runs_on=RunsOn.BLAS if is_wide(sample.p) else RunsOn.KERNELS,
        models=models,
        speedup=1 + 1.6 / (1 + (q / 25) ** 2),
        compile_seconds=0.5 + kernels * (0.3 + 0.04 * min(q, 25)),
    )


def suits_one_kernel(sample: Sample) -> bool:
    """On a CPU it is quicker to leave out the problems that are done, and to give NumPy the sorting."""
    return present_target().accelerator and can_be_traced(sample)


def can_be_traced(sample: Sample) -> bool:
    return keeps_its_rank(sample) and sample.family.runs_on is RunsOn.KERNELS
