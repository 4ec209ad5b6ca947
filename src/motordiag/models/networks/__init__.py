"""Neural networks: the backend, layers, the training loop and export."""
