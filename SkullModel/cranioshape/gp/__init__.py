"""Kernels, low-rank processes and regression, on plain arrays of any dimension."""
