"""The timefreq study. `study.py` defines it."""
