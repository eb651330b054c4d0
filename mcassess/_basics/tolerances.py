"""Where rounding error decides something, and why each limit is what it is.

Moments (X'WX) are quick, but square the condition number. So each use of them has a limit, beyond
which a problem is solved from its rows. A result that passes keeps nine digits or more.
"""

import numpy as np

EPSILON = np.finfo(float).eps

# --- What counts as equal, or as nothing ---

# Models tie if their RSS is this close, relatively: the accuracy that every route promises.
TIE = 1e-9
# A column is aliased if what is left of it is this small beside the terms that were subtracted from it.
# A residual is 0 by the same measure. NIST's Filip polynomial, at 1e-10, must keep its rank.
ALIASED = 1e-13
# A column takes part in a dependency if its share is above this: well clear of an aliased column's noise.
NEGLIGIBLE_SHARE = 1e-11
# Singular values below this share of the largest, for each column, are rounding: five times EPSILON.
NEGLIGIBLE_SINGULAR_VALUE = 1e-15
# Moments give no RSS below this share of the response's sum of squares.
LEAST_MEASURABLE_RSS = 1e-20

# --- When moments may be trusted ---

# Pivots are judged against their diagonal plus this share of the column's squared offset. A column that
# varies only in the last digits of its offset is then left to the rank rule.
OFFSET_FLOOR = 1e-14
# A solve loses as many digits as its least pivot is below its diagonal.
SMALL_PIVOT = 1e-6
# Nested models are compared by differences of RSS, which need two digits more.
SMALL_PIVOT_OF_NESTED_MODELS = 100 * SMALL_PIVOT
# Centring by subtraction loses as many digits as a variance is below its mean square.
CANCELLATION = 1e-6
# e/(1 - h) loses five digits at this leverage, so such a row is left out by refitting.
HIGH_LEVERAGE = 1 - 1e-5
# Eigenvalues of moments are right only to within rounding of the largest.
RIDGE_CONDITION = 1e7

# A search's condition number bounds the relative error of any RSS, in units of rounding.
ENUMERATION_CONDITION = 1e8  # its scores are reported as they are
ENUMERATION_TRUSTED_CONDITION = 1e6  # beyond it, the few best subsets are worth fitting again
STEPWISE_CONDITION = 1e9  # its RSS only orders the terms, and the chosen model is fitted again
STEPWISE_PIVOT = 1e-8  # a forward search has no inverse to judge by, so each step's pivots are judged
BOUND_TRUSTED_CONDITION = 1e6  # branch and bound reports the RSS as it is
BOUND_USABLE_CONDITION = 1e11  # it still prunes, but refits each model that it puts forward
BOUND_ROUNDING = 16 * EPSILON  # times the condition number: how far a bound must exceed a limit to prune
SCREEN_SLACK = 1e-7  # a screen lets through what is this near its limit: ten times enumeration's error

# --- Sums over all subsets ---

# A log weight is n/2 times the log of an RSS, so its error grows with the rows times the condition number.
WEIGHT_CONDITION_TIMES_ROWS = 2e8
# No limit need be lower than this, since a fit from the rows themselves has an error of that kind too.
LEAST_WEIGHT_CONDITION = 1e3
# Models whose weights sum to less than exp(-80) of the best one's change no figure that is reported.
NEGLIGIBLE_LOG_WEIGHT = -80
# A term with less weight than this may owe all of it to such models, so its own are summed apart.
MEASURABLE_WEIGHT = 1e-20

# --- Penalties ---

# A lasso's column cannot enter if it lies this near the span of the active ones.
LASSO_DEPENDENT = 1e-12
# A penalty this near a knot, as the first of a grid is, belongs to the simpler side.
LASSO_AT_KNOT = 1e-12
# A solution may miss its optimality conditions by this share of the penalty, or of the moments' scale.
# Otherwise the path has gone astray, and the problem is solved from its rows.
LASSO_GAP_OF_PENALTY = 1e-7
LASSO_GAP_OF_SCALE = 1e-11
# Added to a diagonal, relatively, so that dependent columns can be solved for in judging a grid's end.
REGULARISER = 1e-12

# --- Maximum likelihood ---

# Newton's method squares its error, so after a step that moves no predictor by more than this, ten digits
# hold.
LAST_NEWTON_STEP = 1e-5
# Firth's scoring only multiplies its error by a fraction, so its last step must be as small as the error.
LAST_SCORING_STEP = 1e-10
# A step shows separation if it moves no row the wrong way by more than this share of its largest move.
SEPARATING_STEP = 1e-9
# Towards no maximum, steps end once they gain so little deviance for each unit of the mean weight.
NEGLIGIBLE_DEVIANCE = 1e-13
# Added to a singular curvature, relatively, so that a step can be solved for. It moves no solution.
DAMPING = 1e-15
PENALISED_DAMPING = 1e-11
# A row whose weight has fallen below this is fitted perfectly, and bounds nothing.
FITTED_PERFECTLY = 1e-9
# A bound on a change of deviance is widened by this share and this much, for the rounding of an inverse.
DEVIANCE_BOUND_SHARE = 1e-3
DEVIANCE_BOUND_MARGIN = 1e-6
# Linear predictors this close are tied: ten times the error of a fit.
TIED_PREDICTORS = 1e-9

# --- The calibration curve ---

# Knots this close, in standard deviations of the predictions, fall on one tied value.
DISTINCT_KNOTS = 1e-3
# Beyond this, predictions have too few distinct values to decide a curve.
SMOOTHER_CONDITION = 1e11

# --- Whether two things are the same ---

# Two fits' fitted values plus residuals are one response if they agree to this share of its size.
SAME_RESPONSE = 1e-12
# A model is nested in another if the fall in RSS is the squared distance between their fits, to this share.
NESTED_FITS = 1e-6
# A winner whose RSS differs by a greater share when it is fitted again has had its data changed.
SAME_DATA = 1e-4
# A formula's term is computed row by row if parts of the data give it to this share of its size.
SAME_TERM = 1e-9
# A true mean is linear in the columns, and a true coefficient 0, to this share of the mean's size.
LINEAR_TRUTH = 1e-11
# Held-out rows leak into a fit if they move it by this share of y's spread: far above rounding.
LEAK = 1e-6
# A truth's numbers may differ between machines by these shares of their mean and of their spread.
ROUNDING_OF_MEAN = 1e-13
ROUNDING_OF_SPREAD = 1e-11
# And figures that are computed again by this share: a hundred times the accuracy of any route.
ROUNDING_OF_FIGURES = 1e-7
