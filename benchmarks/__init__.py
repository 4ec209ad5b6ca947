"""Timings of the project's operations beside their fastest peers."""
