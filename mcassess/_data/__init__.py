"""From users' input to checked designs, truths, and blocks of problems."""
