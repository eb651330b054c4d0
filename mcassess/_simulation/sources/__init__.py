"""Where a truth's rows come from, a file for each kind."""
