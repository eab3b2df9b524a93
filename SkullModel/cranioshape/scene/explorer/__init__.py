"""Exploring a shape model: its modes, its colours, and what remains of it when parts are pinned."""
