"""Formulas. formulaic supplies the algebra of terms, the contrasts and the splines.

`parsing` turns the text into terms, whose variables are `expressions`. A `transform` is an expression
with what it has learnt from the data, and the `coder` multiplies their `values` into columns.
"""
