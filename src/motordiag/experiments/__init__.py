"""The papers' comparisons, their public runs, and the benchmarks on real machines."""
