"""The families by name."""

from typing import Any

from .._basics import checks
from .base import Family
from .gaussian import GAUSSIAN

FAMILIES = {family.name: family for family in (GAUSSIAN,)}


def checked_family(family: Any) -> Family:
    checks.refuse_class("family", family)
    return family if isinstance(family, Family) else FAMILIES[checks.one_of("family", family, FAMILIES)]
