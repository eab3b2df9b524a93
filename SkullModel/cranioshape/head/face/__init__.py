"""From a skull to a face (thesis 6.4)."""
