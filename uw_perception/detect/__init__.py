"""What surrounds the detector's network: letterbox, suppression and drawing."""
