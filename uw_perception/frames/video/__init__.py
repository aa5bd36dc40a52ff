"""Compressed video through PyAV: one decoder for files, streams, bags and topics, and H.264 out."""
