"""Each family of detector, with its own letterbox, graphs and decoding."""
