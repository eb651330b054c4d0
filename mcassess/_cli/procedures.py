"""A procedure from the text of --procedure, such as backward:aic."""

import inspect
import re
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from .._basics import checks
from .._procedures.base import Procedure
from .inputs import Data
from .spec import kinds_of_procedure

_BY_FOLDS = ("cv", "cv1se")
HELP = (
    "ols; best_subset, forward or backward, each with :bic, :aic, :cv or a size; lasso or ridge, with "
    ":cv1se or a penalty; average; firth. ols:a,b uses those terms alone."
)


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The limits on a search, and the folds of any cross-validation."""

    include: Annotated[
        list[str] | None, Option(metavar="NAME", help="A term in every model; may be repeated.")
    ] = None
    max_size: Annotated[int | None, Option(help="The most terms in a model.")] = None
    folds: Annotated[int | None, Option(help="Folds of cross-validation: 10, or 5 with --ordered.")] = None
    sigma2: Annotated[float | None, Option(help="The noise variance, if it is known.")] = None

    def procedures(self, texts: list[str], data: Data) -> dict[str, Procedure]:
        """By their texts. Each limit goes to those that take it, of which there must be one."""
        limits = {"include": data.included(self.include) if self.include else None, "max_size": self.max_size}
        limits = {name: value for name, value in limits.items() if value is not None}
        found = {text: _procedure(text, data, limits, data.folds(self.folds)) for text in texts}
        if len(found) < len(texts):
            raise ValueError("--procedure names one twice. Take one out.")
        for name in limits:
            if not any(name in inspect.signature(type(one)).parameters for one in found.values()):
                flag = name.replace("_", "-")
                raise ValueError(
                    f"--{flag} has no effect on --procedure {', '.join(texts)}. Give a search, such as "
                    "best_subset:bic, or omit it."
                )
        return found

    def procedure(self, text: str, data: Data) -> Procedure:
        return self.procedures([text], data)[text]

    def sole_user_of_folds(self, text: str, data: Data) -> Procedure:
        """The same, for a command in which only the procedure could use the folds."""
        procedure = self.procedure(text, data)
        if self.folds is not None and getattr(procedure, "select", None) not in _BY_FOLDS:
            raise ValueError(f"--folds has no effect on --procedure {text}, which uses none. Omit it.")
        return procedure


def _procedure(text: str, data: Data, limits: dict[str, Any], folds: Any) -> Procedure:
    name, _, choice = text.partition(":")
    kinds = kinds_of_procedure()
    name = checks.one_of("--procedure", name.strip().lower().replace("-", "_"), kinds)
    kind = kinds["glm" if name == "ols" and data.family != "gaussian" else name]
    takes = inspect.signature(kind).parameters
    arguments = {key: value for key, value in limits.items() if key in takes}
    if choice := choice.strip():
        arguments |= _chosen(choice, takes, data)
    if "folds" in takes and arguments.get("select", takes["select"].default) in _BY_FOLDS:
        arguments["folds"] = folds
    try:
        return kind(**arguments)
    except ValueError as error:
        raise ValueError(f"--procedure {text}: {error}") from None


def _chosen(choice: str, takes: Any, data: Data) -> dict[str, Any]:
    """The argument that the text after the colon gives."""
    if "terms" in takes:
        return {"terms": data.included(split_terms(choice), "--procedure")}
    if "by" in takes:
        return {"by": choice}
    try:
        number = float(choice)
    except ValueError:
        return {"select": choice}
    if number < 0:
        raise ValueError(f"--procedure: the choice {choice} is below 0. Give a size or a penalty.")
    return {"alpha": number} if "alpha" in takes else {"select": number}


def split_terms(text: str) -> list[str]:
    """At the commas outside brackets."""
    return [term.strip() for term in re.split(r",(?![^()]*\))", text)]
