"""The thesis's experiments. Each gives findings, which tests assert, and a figure for the manual."""
