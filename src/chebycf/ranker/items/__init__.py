"""Questions about an item: what is like it, what goes with it, and who would want it."""
