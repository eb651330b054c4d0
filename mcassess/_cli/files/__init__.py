"""Read a data file as numbers and factors. `table` is the way in."""
