"""Frames as cameras, files and bags hold them, read and written."""
