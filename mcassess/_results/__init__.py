"""Result classes, with their frames and plots."""
