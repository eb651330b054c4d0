"""Plain names for methods, metrics, quantities and procedures, and figures to as many digits as they have."""

import math
import re
from collections.abc import Iterable

_METHODS = {
    "train": "training error",
    "cp": "Mallows's Cp",
    "gcv": "generalised cross-validation",
    "covariance": "covariance penalty",
    "loocv": "leave-one-out cross-validation",
    "kfold": "K-fold cross-validation",
    "nested_cv": "nested cross-validation",
    "oob": "out-of-bag bootstrap",
    "loo_boot": "leave-one-out bootstrap",
    "boot_optimism": "optimism bootstrap",
    "boot632": ".632 bootstrap",
    "boot632plus": ".632+ bootstrap",
    "holdout": "test set",
}
_METRICS = {
    "squared": "mean squared error",
    "mse": "mean squared error",
    "absolute": "mean absolute error",
    "mae": "mean absolute error",
    "rmse": "root mean squared error",
    "log": "log loss",
    "log_loss": "log loss",
    "r2": "R²",
    "auc": "AUC",
    "brier": "Brier score",
    "calibration_slope": "calibration slope",
    "calibration_intercept": "calibration intercept",
}
_SCORES = {
    "aic": "AIC",
    "aicc": "AICc",
    "bic": "BIC",
    "rss": "residual sum of squares",
    "adj_r2": "adjusted R²",
    "mallows_cp": "Mallows's Cp",
    "test_mse": "test error",
    "test_loss": "test loss",
    "cv": "cross-validation",
    "cv1se": "the one-SE rule",
    "validation": "a validation set",
    "f": "p-value",
}
_QUANTITIES = {
    "in_sample": "error on new responses",
    "out_of_sample": "error on new rows",
    "df": "degrees of freedom",
    "optimism": "optimism",
    "bias": "bias",
    "bias2": "squared bias",
    "variance": "variance",
    "noise": "noise",
    "coverage": "coverage",
    "model_size": "terms selected",
    "true_positives": "true terms selected",
    "false_positives": "false terms selected",
    "exact_recovery": "share that find the true model",
    "relative_risk": "relative risk",
    "relative_test_error": "relative test error",
    "empirical_se": "empirical SE",
    "model_se": "model SE",
    "snr": "signal-to-noise ratio",
}
_NAMES = _METHODS | _METRICS | _SCORES | _QUANTITIES

PROCEDURES = {
    "OLS": "least squares",
    "GLM": "the generalised linear model",
    "Firth": "Firth's regression",
    "BestSubset": "best subset",
    "Forward": "forward selection",
    "Backward": "backward elimination",
    "Nested": "nested models",
    "Average": "model averaging",
    "Ridge": "ridge regression",
    "Lasso": "the lasso",
    "Custom": "a custom model",
}
_ARGUMENTS = {
    "alpha": "with penalty",
    "terms": "on",
    "include": "keeping",
    "exclude": "without",
    "max_size": "up to size",
}
_LONGEST_CALL = 50
_CALL = re.compile(r"(\w+)\((.*)\)", re.DOTALL)
_ARGUMENT = re.compile(r"(?:^|, )([a-z_]+)=")


def named(code: str) -> str:
    """A user's own name stays as it is."""
    return _NAMES.get(code, code)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def titled(code: str) -> str:
    return capital(_NAMES[code]) if code in _NAMES else code


def procedure(description: str) -> str:
    """From the way that one prints, such as BestSubset(select='bic'). Any other name stays as it is."""
    call = _CALL.fullmatch(description)
    if call is None:
        return description
    kind, arguments = call.groups()
    if kind == "Estimator":
        return arguments.removeprefix("model=").partition("(")[0]
    if kind not in PROCEDURES:
        return description if arguments and len(description) <= _LONGEST_CALL else kind
    _, *pairs = _ARGUMENT.split("" if kind == "Custom" else arguments)
    parts = (_argument(name, value) for name, value in zip(pairs[::2], pairs[1::2], strict=True))
    return " ".join([PROCEDURES[kind], *parts])


def cited(description: str) -> str:
    """The same for use in a sentence, where a user's own name needs quotes."""
    return procedure(description) if _CALL.fullmatch(description) else f'"{description}"'


def _argument(name: str, value: str) -> str:
    plain = re.sub(r"^[(\[]|,?[)\]]$|'", "", value)
    if name not in ("select", "by"):
        return f"{_ARGUMENTS.get(name, f'with {name.replace("_", " ")}')} {plain or 'no terms'}"
    if value == "None":
        return "along its path"
    return f"of size {plain}" if plain.isdecimal() else f"by {named(plain)}"


def listing(names: Iterable[str], most: int = 15) -> str:
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more if names else "no terms"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def figure(value: float, error: float = 0.0, most: int = 4) -> str:
    """To the second digit of its error, and to `most` digits if it has none, or one that small."""
    if not math.isfinite(value):
        return "-" if math.isnan(value) else str(value)
    magnitude = math.floor(math.log10(abs(value))) if value else 0
    place = magnitude - most + 1
    if 0 < error < math.inf:
        place = max(math.floor(math.log10(error)) - 1, magnitude - 9)
    elif not value:
        return "0"
    if not -9 <= place <= 9:
        return f"{value:.{max(1, magnitude - place + 1)}g}"
    return f"{round(value, -min(place, 0)) + 0.0:.{max(0, -place)}f}"


def rounded(value: float, error: float) -> float:
    """The same as a number."""
    return float(figure(value, error)) if math.isfinite(value) else value


def to_two_digits(value: float) -> float:
    return float(f"{value:.2g}")
