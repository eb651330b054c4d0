"""Functions of real numbers that NumPy and XLA keep in different places, or that XLA does not vectorise."""

import math

import numpy as np
lazy import jax
lazy from jax.scipy.special import betainc, gammaincc
lazy from scipy import special

from .._basics.shapes import Array, Module

_BITS_OF_SQRT_HALF = 0x3FE6A09E667F3BCD
_LEAST_EXPONENT = -700.0
_LOG_2_HIGH = 0.693145751953125  # with few enough bits that its multiples are exact
_LOG_2_LOW = 1.4286068203094173e-06


def series(z: Array, coefficients: list[float]) -> Array:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * z + coefficient
    return total


def log(xp: Module, x: Array) -> Array:
    """XLA does not vectorise its float64 log; log m = 2 atanh((m - 1)/(m + 1)) it does."""
    if xp is np:
        return np.log(x)
    bits = x.view(np.int64)
    exponent = (bits - _BITS_OF_SQRT_HALF) >> 52
    mantissa = (bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    return s * series(s * s, [2 / k for k in range(1, 21, 2)]) + exponent.astype(np.int32) * math.log(2)


def exp_of_negative(xp: Module, x: Array) -> Array:
    """XLA does not vectorise its exp inside a shared loop; 2^k exp(x - k log 2) it does. 0 below -700."""
    if xp is np:
        return np.exp(x)
    bounded = xp.maximum(x, _LEAST_EXPONENT)
    k = xp.floor(bounded * (1 / math.log(2)) + 0.5)
    rest = bounded - k * _LOG_2_HIGH - k * _LOG_2_LOW
    power = ((k.astype(np.int32).astype(np.int64) + 1023) << 52).view(np.float64)
    value = power * series(rest, [1 / math.factorial(order) for order in range(13)])
    return xp.where(x < _LEAST_EXPONENT, 0, value)


def log1p_of_fraction(xp: Module, x: Array) -> Array:
    """For x from 0 to 1, by the same series."""
    if xp is np:
        return np.log1p(x)
    s = x / (2 + x)
    return s * series(s * s, [2 / k for k in range(1, 35, 2)])


def log_gamma(xp: Module, x: Array) -> Array:
    if xp is np:
        return special.gammaln(x)

    return jax.lax.lgamma(x)


def erf(xp: Module, x: Array) -> Array:
    if xp is np:
        return special.erf(x)

    return jax.lax.erf(x)


def f_tail(xp: Module, df: Array, residual_df: Array, statistic: Array) -> Array:
    """The chance of a greater F."""
    if xp is np:
        return special.fdtrc(df, residual_df, statistic)

    return betainc(residual_df / 2, df / 2, residual_df / (residual_df + df * statistic))


def chi_squared_tail(xp: Module, df: Array, statistic: Array) -> Array:
    if xp is np:
        return special.chdtrc(df, statistic)

    return gammaincc(df / 2, statistic / 2)
