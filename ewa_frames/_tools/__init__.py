"""Tools for notebooks: `plot`, which needs Matplotlib, and `fit_beta`."""
