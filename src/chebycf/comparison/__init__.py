"""Recommenders side by side: paired differences, baselines, and the contest that needs only a log."""
