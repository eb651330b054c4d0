"""Array code: arrays in, arrays out, with no checks, pandas or printing."""
