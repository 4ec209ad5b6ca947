"""One package per study, the methods that they share, and their common core."""
