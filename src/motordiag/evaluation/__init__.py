"""Splits, metrics, comparisons of two runs, and the formats of a report's files."""
