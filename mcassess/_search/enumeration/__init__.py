"""Visit every allowed subset."""
