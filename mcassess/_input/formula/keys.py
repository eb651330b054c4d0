"""The keys that stand for a formula's variables, and the way back to their names.

formulaic tells variables apart by their text, and so would take a column named 1 for the intercept.
It is therefore given the formula with a key in the place of each variable.
"""

import re

from formulaic.parser.types import Term

from .expressions import Expression

_KEY = re.compile(r"_variable_\d+_")


def numbered_key(number: int) -> str:
    return f"_variable_{number}_"


def spelled_out(text: str, variables: dict[str, Expression]) -> str:
    """With each key replaced by its variable's name."""
    return _KEY.sub(lambda key: variables[key[0]].name if key[0] in variables else key[0], text)


def term_name(term: Term, variables: dict[str, Expression]) -> str:
    """Such as a:log(b). A column whose own name holds a colon gets backticks."""
    names = []
    for factor in term.factors:
        name = spelled_out(factor.expr, variables)
        is_column = factor.expr in variables and variables[factor.expr].code is None
        names.append(f"`{name}`" if is_column and ":" in name else name)
    return ":".join(names)
