"""Object tracking: ids that follow objects from frame to frame."""
