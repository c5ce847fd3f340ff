"""What the catalogue says of items: how alike they are, and how to rank those with no events."""
