"""Matrices and regressions, which walk columns in pairs."""
