"""Host drivers of stepwise search, enumeration, and branch and bound."""
