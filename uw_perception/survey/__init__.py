"""`uw survey`: from dives to a map and a list of distinct objects."""
