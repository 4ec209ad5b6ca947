"""Regenerates the tables and figures of this repository. Not part of the wheel."""
