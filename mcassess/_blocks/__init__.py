"""The data that every procedure and method works on."""
