"""Pictures of results. matplotlib is imported with these modules, on first use."""
