"""Files in and out. Coordinates become LPS here and nowhere else."""
