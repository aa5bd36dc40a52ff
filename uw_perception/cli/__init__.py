"""The `uw` command."""
