"""Detections against labels: matching, AP and the kinds of error."""
