"""Networks, losses, the training loop and export: the only importer of torch."""
