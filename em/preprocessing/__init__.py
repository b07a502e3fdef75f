"""Checks and transforms that precede a fit: outliers, collinearity, standardization."""
