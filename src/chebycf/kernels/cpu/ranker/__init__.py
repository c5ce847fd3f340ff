"""The ranker's loops: building its tables, choosing candidates, gathering their signals, and its network."""
