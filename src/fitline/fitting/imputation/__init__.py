"""Multiple imputation that is compatible with the formula (Bartlett, Seaman, White and Carpenter 2015)."""
