"""Sums over all subsets: model averages and Shapley shares.

A subset has a *head* and a *tail*. Heads are listed, and fitted from rows, which is right at any condition.
Below each head a tree on moments visits every subset of the tail's terms, at a constant cost for each.
"""
