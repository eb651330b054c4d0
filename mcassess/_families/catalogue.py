"""The families by name."""

from typing import Any

from .._basics import checks
from .base import Family
from .binomial import BINOMIAL
from .gaussian import GAUSSIAN
from .poisson import POISSON

FAMILIES = {family.name: family for family in (GAUSSIAN, BINOMIAL, POISSON)}


def checked_family(family: Any) -> Family:
    checks.refuse_class("family", family)
    return family if isinstance(family, Family) else FAMILIES[checks.one_of("family", family, FAMILIES)]
