"""Keys, noise, accounting and the budget plan."""
