"""Ways to score predictions, a file for each."""
