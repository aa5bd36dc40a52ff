"""From boxes in the image to positions in metres."""
