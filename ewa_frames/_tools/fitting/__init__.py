"""The parts of `fit_beta`: the betas to try, their errors, and the search for the least."""
