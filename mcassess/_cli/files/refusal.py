"""The error for a file that cannot be used as it is."""


class Refusal(ValueError):
    """A problem in a file, and the options that get round it.

    The two are kept apart because a study's spec reads files too, and has other options.
    """

    def __init__(self, problem: str, options: str = "") -> None:
        super().__init__(f"{problem} {options}".strip())
        self.problem = problem
        self.options = options


class PerhapsFactor(Refusal):
    """The refusal of a column that would do as a factor, if the user insisted."""
