"""SkullReconstruct: its logic, the worker's side of it, and one file for each section of its panel."""
