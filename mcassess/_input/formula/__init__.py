"""Formulas. formulaic supplies the algebra of terms, the contrasts and the splines.

From the text alone: `parsing` turns it into terms, whose variables are `expressions`.
From the data: a `transform` is an expression with what it has learnt, `variables` readies their `values`,
and the `layout` multiplies those into columns. The `coder` runs these steps, for fitted and for new rows.
"""
