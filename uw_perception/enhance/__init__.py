"""The correction, its CPU kernel and its smoothing over time."""
