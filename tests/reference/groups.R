# Writes panel.csv (simulated) and groups.json (R's answers). Run from the project's root:
#   Rscript tests/reference/groups.R
# Needs R 4.5 with estimatr, fixest, jsonlite, lmerTest and sandwich.
suppressPackageStartupMessages(for (name in c("estimatr", "fixest", "jsonlite", "lmerTest", "sandwich")) {
  library(name, character.only = TRUE)
})

set.seed(2)
d <- expand.grid(year = 2001:2009, unit = 1:16)
d <- d[runif(nrow(d)) < 0.8 | d$unit < 3, ]
n <- nrow(d)
d$region <- c("north", "south", "east", "west")[d$unit %% 4 + 1]
d$arm <- c("a", "b")[(d$unit > 10) + 1]
d$kind <- sample(c("p", "q", "r"), n, TRUE)
d$x <- round(rnorm(16)[d$unit] + rnorm(n) + 20, 2)
d$z <- round(rexp(n), 2)
d$w <- round(runif(n, 0.5, 3), 2)
d$y <- round(5 + 2 * rnorm(16)[d$unit] + (1 + 0.7 * rnorm(16)[d$unit]) * (d$x - 20) + (d$kind == "q") + rnorm(9)[d$year - 2000] + rnorm(n), 2)
write.csv(d, "tests/reference/panel.csv", row.names = FALSE, quote = FALSE)

each <- function(names, make) sapply(names, make, simplify = FALSE)
errors <- function(v, keep) unname(sqrt(diag(as.matrix(v)))[keep])
slopes <- c("x", "kindq", "kindr")
out <- list()

dummies <- c(
  "unit" = "factor(unit)", "unit + year" = "factor(unit) + factor(year)",
  "unit + region^year" = "factor(unit) + interaction(region, year)", "year + arm" = "factor(year) + arm"
)
out$absorbed <- each(names(dummies), function(effects) {
  whole <- as.formula(paste("y ~ x + kind +", dummies[[effects]]))
  absorbed <- feols(as.formula(paste("y ~ x + kind |", effects)), d, weights = ~w, fixef.rm = "singleton", fixef.tol = 1e-11, notes = FALSE)
  used <- d[obs(absorbed), ]
  m <- lm(whole, used, weights = w)
  list(
    coefficients = list(estimate = unname(coef(m)[slopes]), std_error = errors(vcov(m), slopes)),
    model = list(
      n = nobs(m), sigma = sigma(m), df_residual = m$df.residual, r_squared = summary(m)$r.squared,
      adj_r_squared = summary(m)$adj.r.squared, within_r_squared = unname(r2(absorbed, "wr2")), aic = AIC(m)
    ),
    hc3 = errors(vcovHC(m, "HC3"), slopes), leverage = unname(hatvalues(m)), cooks_distance = unname(cooks.distance(m)),
    upper = unname(suppressWarnings(predict(m, used[1:4, ], interval = "prediction", weights = used$w[1:4]))[, 3])
  )
})

reduced <- function(formula, keep) {
  m <- suppressWarnings(lm_robust(formula, d, clusters = unit, se_type = "CR2"))
  list(std_error = unname(m$std.error[keep]), df = unname(m$df[keep]), p_value = unname(m$p.value[keep]))
}
out$cr2 <- list(
  "y ~ x + kind + arm" = reduced(y ~ x + kind + arm, c("(Intercept)", slopes, "armb")),
  "y ~ x + kind | unit" = reduced(y ~ x + kind + factor(unit), slopes),
  "y ~ x + kind | year" = reduced(y ~ x + kind + factor(year), slopes),
  "y ~ x + kind | unit + year" = reduced(y ~ x + kind + factor(unit) + factor(year), slopes)
)
formulas <- c("y ~ x + z", "y ~ x + z | unit", "y ~ x + z | unit + year")
out$cr1 <- each(formulas, function(f) unname(se(feols(as.formula(f), d, cluster = ~unit, fixef.tol = 1e-11))))
out$two_way <- each(formulas, function(f) unname(se(feols(as.formula(f), d, cluster = ~ unit + year, fixef.tol = 1e-11))))
out$driscoll_kraay <- unname(sqrt(diag(vcovPL(lm(y ~ x + z, d), cluster = d$unit, order.by = d$year, lag = 2, adjust = TRUE))))

mixed <- function(formula, ...) {
  tight <- lmerControl("bobyqa", optCtrl = list(rhobeg = 0.02, rhoend = 1e-12, maxfun = 1e5))
  m <- do.call(lmer, list(as.formula(formula), d, control = tight, ...))
  table <- coef(summary(m))
  parts <- as.data.frame(VarCorr(m))
  test <- anova(m, type = 2)["kind", ]
  list(
    coefficients = list(estimate = unname(table[, 1]), std_error = unname(table[, 2]), df = unname(table[, 3])),
    sd = parts$sdcor[is.na(parts$var2)], model = list(log_likelihood = c(logLik(m)), aic = AIC(m)),
    kind = list(statistic = test[["F value"]], df_residual = test$DenDF),
    effects = c(t(ranef(m)$unit)), fitted = unname(fitted(m)), leverage = unname(hatvalues(m))
  )
}
out$mixed <- each(
  c("y ~ x + kind + arm + (1 | unit)", "y ~ x + kind + (1 + I(x - 20) | unit)", "y ~ x + kind + (1 + I(x - 20) || unit)"), mixed
)
out$weighted_ml <- mixed("y ~ x + kind + (1 | unit)", weights = d$w, REML = FALSE)
ratio <- suppressMessages(anova(lmer(y ~ x + (1 | unit), d), lmer(y ~ x + kind + (1 | unit), d)))
out$ratio <- list(statistic = ratio$Chisq, p_value = ratio[["Pr(>Chisq)"]], aic = ratio$AIC)

lines <- vapply(names(out), function(name) {
  paste0('"', name, '": ', toJSON(out[[name]], auto_unbox = TRUE, digits = I(13), na = "null", null = "null"))
}, "")
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "tests/reference/groups.json")
