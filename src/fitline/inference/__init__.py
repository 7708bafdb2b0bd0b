"""From a fit of any kind to answers: predictions, tests, ANOVA and means."""
