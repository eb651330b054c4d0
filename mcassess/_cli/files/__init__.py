"""Read a data file as numbers and factors. `table` is the way in.

1. `formats` picks a reader: `delimited`, `workbooks` or `typed`.
   Each gives `contents`, in which text stays text.
2. `columns` makes numbers or a factor of each column that is asked for.

Text becomes a float in one place, `numerals.plain`.
What makes up for a library's faults is in `workarounds`.
"""
