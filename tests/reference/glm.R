# Writes outcomes.csv (simulated) and glm.json (R's answers). Run from the project's root:
#   Rscript tests/reference/glm.R
# Needs R 4.5 with car, emmeans, jsonlite, marginaleffects, MASS, pROC and sandwich.
needed <- c("car", "emmeans", "jsonlite", "marginaleffects", "MASS", "pROC", "sandwich")
suppressPackageStartupMessages(for (name in needed) library(name, character.only = TRUE))

set.seed(3)
n <- 160
d <- data.frame(
  x = round(runif(n, 10, 14), 2), z = round(rnorm(n), 2), g = sample(c("a", "b", "c"), n, TRUE),
  site = sample(20, n, TRUE), w = sample(3, n, TRUE), years = round(runif(n, 1, 4), 1), trials = sample(4:9, n, TRUE)
)
eta <- with(d, 0.5 * (x - 12) - 0.3 * z + 0.6 * (g == "b"))
d$ill <- rbinom(n, 1, plogis(eta))
d$cured <- rbinom(n, d$trials, plogis(eta))
d$share <- round(rbeta(n, 6 * plogis(eta), 6 * plogis(-eta)), 3)
d$visits <- rpois(n, d$years * exp(eta))
d$days <- rnbinom(n, mu = 3 * exp(eta), size = 2)
d$cost <- round(rgamma(n, 4, 4 / exp(3 + eta / 2)), 2)
write.csv(d, "tests/reference/outcomes.csv", row.names = FALSE, quote = FALSE)

tight <- glm.control(1e-15, 200)
models <- list(
  list(formula = "ill ~ x + z + g", family = "binomial", link = "logit"),
  list(formula = "ill ~ x * g", family = "binomial", link = "probit"),
  list(formula = "ill ~ x + z + g", family = "binomial", link = "cloglog"),
  list(formula = "cbind(cured, trials - cured) ~ x + z + g", family = "binomial", link = "logit"),
  list(formula = "share ~ x + z + g", family = "quasibinomial", link = "logit"),
  list(formula = "visits ~ x + g + offset(log(years))", family = "poisson", link = "log"),
  list(formula = "days ~ x + z + g", family = "quasipoisson", link = "log"),
  list(formula = "days ~ x + z + g", family = "negative_binomial", link = "log"),
  list(formula = "cost ~ x + z + g", family = "gamma", link = "log"),
  list(formula = "cost ~ log(x) + g", family = "gamma", link = "inverse")
)
fitted_as <- function(case, data = d) {
  formula <- as.formula(case$formula)
  if (case$family == "negative_binomial") return(suppressWarnings(glm.nb(formula, data, control = glm.control(1e-13, 200))))
  glm(formula, get(sub("gamma", "Gamma", case$family))(case$link), data, control = tight)
}

# confint() interpolates; this finds the limit itself.
profile_limits <- function(m, j) {
  x <- model.matrix(m)
  b <- coef(m)
  rise <- summary(m)$dispersion * qchisq(0.95, 1)
  path <- vcov(m)[-j, j] / vcov(m)[j, j]
  gap <- function(value) {
    offset <- x[, j] * value + (if (is.null(m$offset)) 0 else m$offset)
    start <- b[-j] + path * (value - b[j])
    held <- suppressWarnings(glm.fit(x[, -j], m$y, m$prior.weights, start, offset = offset, family = family(m), control = tight))
    held$deviance - m$deviance - rise
  }
  sapply(c(-1, 1), function(side) uniroot(gap, b[j] + side * c(1.2, 2.8) * sqrt(vcov(m)[j, j]), tol = 1e-12)$root)
}

out <- list(models = lapply(models, function(case) {
  m <- fitted_as(case)
  table <- unname(coef(summary(m)))
  limits <- sapply(seq_along(coef(m)), profile_limits, m = m)
  is_scaled <- case$family %in% c("gamma", "quasibinomial", "quasipoisson")
  tests <- Anova(m, test.statistic = if (is_scaled) "F" else "LR")
  tests <- tests[rownames(tests) != "Residuals", ]
  link <- predict(m, d[1:4, ], se.fit = TRUE)
  c(case, list(
    coefficients = list(estimate = table[, 1], std_error = table[, 2], p_value = table[, 4]),
    limits = list(conf_low = limits[1, ], conf_high = limits[2, ]),
    model = c(
      list(deviance = m$deviance, null_deviance = m$null.deviance, df_residual = m$df.residual, dispersion = summary(m)$dispersion),
      if (!is.na(AIC(m))) list(aic = AIC(m)), if (!is.null(m$theta)) list(theta = m$theta)
    ),
    anova = list(statistic = tests[[if (is_scaled) 3 else 1]], p_value = tests[[ncol(tests)]]),
    hc0 = unname(sqrt(diag(vcovHC(m, "HC0")))), cr1 = unname(sqrt(diag(vcovCL(m, d$site, "HC0")))),
    leverage = unname(hatvalues(m)), cooks_distance = unname(cooks.distance(m)),
    fit = unname(m$family$linkinv(link$fit)), link_error = unname(link$se.fit)
  ))
}))

logistic <- glm(ill ~ x + z + g, binomial, d, control = tight)
weighted <- glm(visits ~ x + g, poisson, d, weights = w, control = tight)
out$weighted <- list(estimate = unname(coef(weighted)), std_error = unname(sqrt(diag(vcov(weighted)))))
means <- summary(emmeans(logistic, "g", type = "response"))
out$means <- list(estimate = means$prob, std_error = means$SE, conf_low = means$asymp.LCL, conf_high = means$asymp.UCL)
effects <- function(m) {
  found <- avg_slopes(m, numderiv = "richardson")
  found <- found[order(match(found$term, c("x", "z", "g"))), ]
  list(estimate = found$estimate, std_error = found$std.error)
}
out$effects <- list(
  logistic = effects(glm(ill ~ x * z + g, binomial, d, control = tight)), linear = effects(lm(cost ~ x * z + g + I(x^2), d))
)
out$auc <- as.numeric(auc(d$ill, fitted(logistic), quiet = TRUE))
nested <- anova(glm(ill ~ x, binomial, d, control = tight), logistic, test = "LRT")
out$compare <- list(statistic = nested$Deviance[2], p_value = nested[2, 5])
write_json(out, "tests/reference/glm.json", digits = NA, auto_unbox = TRUE)
