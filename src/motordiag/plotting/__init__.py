"""The figure style and the figures that all studies share."""
