"""The library's messages name calls and arguments. A command's user knows only commands and flags."""

import re
from dataclasses import dataclass

from .._results import words

# Each is a pattern, and what stands in its place.
_PHRASES = (
    (r"assess\(\) with BestSubset", "mcassess assess --procedure best_subset"),
    (r"to_frame\(\)", "--csv FILE"),
    (r"\bbest\(\)", "mcassess fit --procedure best_subset"),
    (r"\b(assess|validate|stability|fit)\(\)", r"mcassess \1"),
    (r"use best_subsets, which finds", "omit --by, to find"),
    (r", or use best_subsets\.", ", or omit --by."),
    (r"best_subsets also takes", "mcassess subsets also takes"),
    (r"use Forward or Lasso", "use --procedure forward or lasso"),
    (r"mca\.GLM\(\)", "--procedure glm"),
    (r"test=\(X_test, y_test\)", "--test FILE"),
    (r"the column's name as offset=, or --offset,", "--offset NAME"),
    (r"convert them with pd\.to_numeric, without any unit", "write them as plain numbers"),
    (r"such as GroupKFold or mca\.Rolling; or give a count", "as --ordered does"),
    (r"folds=Rolling\([^)]*\)", "--ordered"),
    (
        r"folds does not partition the rows.*",
        "--ordered splits cannot score every subset. Use mcassess assess.",
    ),
    (r"^kind(?:=|: )", "--plot-kind "),
    (r'kind="(\w+)"', r"--plot-kind \1"),
    (r"and metrics are", "and --metrics are"),
    (r"that include forces", "that --include forces"),
    (r"or exclude some", "or --drop some"),
    (r"Give validate ", "Give "),
    (r"In assess or validate, give", "Give"),
    (r"since folds or repeats were", "since --folds, --repeats or --ordered was"),
    (r"Give (?:a count as folds|folds as a count)", "Omit --ordered"),
    (r", or None for the usual \w+", ""),
    (r"Select by \"cv\"", "Select by cv, as in --procedure forward:cv"),
)
_PROCEDURE = re.compile(rf"(?<![\w'])(?:{'|'.join(words.PROCEDURES)})\((?:[^()]|\([^()]*\))*\)")
_QUOTED = r"(?<!\w)'[^']*'(?!\w)"  # a user's own text


@dataclass(frozen=True)
class Rewording:
    """For a command with these parameters."""

    flags: tuple[str, ...]

    def __call__(self, message: str) -> str:
        for pattern, replacement in _PHRASES:
            message = re.sub(pattern, replacement, message)
        if not self.flags:  # a spec's keys are the arguments' names
            return message
        message = _PROCEDURE.sub(lambda call: words.procedure(call[0]), message)
        message = re.sub(r"\bselect(?:=|: )", "the choice ", message)
        names = "|".join(self.flags)
        coded = "|".join(name for name in self.flags if not name.isalpha())  # and so no word of English
        mentions = (
            _QUOTED,  # which is matched only to be passed over
            rf"(?<![\w/.-])(?P<set>{names})=(?P<value>\"[^\"]*\"|{_QUOTED})?",
            rf"(?<![\w/.-])(?:an? )?(?P<bare>{coded})\b(?![./]\w)",
            rf"^(?P<leading>{names})(?=: )",
            rf"(?<=omit )(?P<omitted>{names})(?=\.)",
        )
        return re.sub("|".join(mentions), _as_flag, message)


def _as_flag(found: re.Match) -> str:
    name = found["set"] or found["bare"] or found["leading"] or found["omitted"]
    if name is None:
        return found[0]
    flag = f"--{name.replace('_', '-')}"
    return f"{flag} {(found['value'] or '').strip('\'"')}" if found["set"] else flag
