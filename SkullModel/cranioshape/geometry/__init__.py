"""Surfaces, volumes and alignment."""
