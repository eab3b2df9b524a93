"""What can be shown on a reconstructed skull, beside its uncertainty. Each is a value per vertex, NaN if unknown."""
