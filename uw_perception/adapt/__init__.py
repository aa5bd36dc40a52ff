"""`uw adapt`: tuning to new water with no new labels."""
