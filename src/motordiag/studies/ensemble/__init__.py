"""The ensemble study. `study.py` defines it."""
