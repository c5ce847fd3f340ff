"""Sparse item-to-item rows: building them from a filter, and scoring by adding them up."""
