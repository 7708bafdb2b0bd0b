"""From rows to a frozen Fit: least squares, the robust fit, and their covariances."""
