"""The baselines that mcassess is timed against."""
