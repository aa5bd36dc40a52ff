"""Each input through each variant's pipeline, measured frame by frame."""
