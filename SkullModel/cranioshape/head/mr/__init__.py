"""The skull in a T1-weighted MR scan (thesis 6.3)."""
