"""Learning to predict faces: the default, and from a user's own heads (thesis 6.4)."""
