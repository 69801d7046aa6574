"""Fit linear predictors to a proven optimum: of the assessed cost, or of the SPO+ loss."""
