"""Pose search, registration and completion, for any anatomy."""
