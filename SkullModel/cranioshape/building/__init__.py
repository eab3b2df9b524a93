"""Building a model from a folder of scans (thesis 6.1)."""
