"""The gramian study. `study.py` defines it."""
