"""Whole jobs, shared by the Python API, the command line and the Slicer panels."""
