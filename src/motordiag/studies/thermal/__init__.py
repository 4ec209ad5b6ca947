"""The thermal study. `study.py` defines it."""
