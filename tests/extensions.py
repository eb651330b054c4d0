"""A family and procedures written as a user would, on `mcassess.extend` alone."""

from dataclasses import dataclass

import numpy as np

from mcassess import extend


@dataclass(frozen=True)
class Binomial(extend.Family):
    name = "binomial"

    def mean(self, xp, linear):
        return 1 / (1 + xp.exp(-linear))

    def link(self, xp, mean):
        return xp.log(mean / (1 - mean))

    def deviance(self, xp, y, linear):
        return 2 * (xp.logaddexp(0, linear) - y * linear)

    def derivatives(self, xp, y, linear):
        mean = self.mean(xp, linear)
        return extend.Derivatives(y - mean, mean * (1 - mean))

    def draw(self, xp, keys, linear, sigma):
        return (extend.uniform(xp, keys, linear.shape[1]) < self.mean(xp, linear)).astype(float)

    def check_values(self, y):
        if not np.isin(y, (0, 1)).all():
            raise ValueError("y must be 0 or 1.")


class MaximumLikelihood(extend.Procedure):
    def bind(self, sample, given):
        return Newton(sample)


class Newton(extend.Fitter):
    traits = extend.Traits(linear=True, adapts=False)

    def solve(self, block):
        family = self.sample.family
        X = np.asarray(block.rows.centred).repeat(block.per_design, 0)
        y = block.by_problem(block.y)
        coef = np.zeros((block.size, X.shape[2], 1))
        for _ in range(12):
            linear = (X @ coef)[..., 0]
            score, weight = family.derivatives(np, y, linear)
            response = linear + score / weight
            weighted = X.swapaxes(1, 2) * (weight * block.weights_of())[:, None]
            coef = np.linalg.solve(weighted @ X, weighted @ response[..., None])
        return extend.LinearFits(coef.T, np.full((1, block.size), X.shape[2]), family)


class Average(extend.Procedure):
    """Has no coefficients."""

    def bind(self, sample, given):
        return AverageFitter(sample)


class AverageFitter(extend.Fitter):
    def solve(self, block):
        return Averages(np.average(block.by_problem(block.y), 1, block.weights_of()))


@dataclass
class Averages(extend.Fits):
    values: np.ndarray

    def predict(self, rows):
        G, n, _ = rows.raw.shape
        return self.values.reshape(1, G, 1, -1).repeat(n, 2)
