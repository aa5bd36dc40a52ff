"""Labelled images and image pairs on disk."""
