"""From the replays' measurements to figures, a choice and a verdict."""
