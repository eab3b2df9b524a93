"""Shape models, and learning them from shapes in correspondence."""
