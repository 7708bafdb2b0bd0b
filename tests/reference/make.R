# Writes survey.csv (simulated) and r.json (R's answers). Run from the project's root:
#   Rscript tests/reference/make.R
# Needs R 4.5 with car, emmeans, jsonlite, lmtest, MASS and sandwich.
suppressPackageStartupMessages(for (name in c("car", "emmeans", "jsonlite", "lmtest", "MASS", "sandwich")) {
  library(name, character.only = TRUE)
})

set.seed(1)
n <- 90
d <- data.frame(
  x = round(runif(n, 1, 10), 2), z = round(rnorm(n, 5, 2), 2), w = round(runif(n, 0.5, 4), 2),
  g = sample(c("a", "b", "c"), n, TRUE, c(5, 3, 2)), h = sample(c("no", "yes"), n, TRUE),
  site = sample(1:12, n, TRUE), time = sample(n), dose = sample(1:4, n, TRUE)
)
d$y <- round(12 + 1.5 * d$x - 0.8 * d$z + 2 * (d$g == "b") + d$x * (d$h == "yes") / 2 + rnorm(n, 0, 1 + d$x / 4), 2)
d$m <- replace(round(d$z + rnorm(n), 2), c(3, 17, 40), NA)
d$e <- ifelse(d$g == "c", "no", d$h) # g by e has an empty cell
d$nest <- paste0(d$g, d$dose %% 2)
write.csv(d, "tests/reference/survey.csv", row.names = FALSE, quote = FALSE)
write.csv(stackloss, "tests/reference/stackloss.csv", row.names = FALSE, quote = FALSE)

fit <- function(formula, weighted = FALSE, ...) {
  do.call(lm, list(as.formula(formula), d, weights = if (weighted) d$w, ...))
}
columns <- function(table, names) setNames(lapply(seq_along(names), function(j) unname(table[, j])), names)
tested <- c("estimate", "std_error", "statistic", "p_value")
each <- function(names, make) sapply(names, make, simplify = FALSE)
out <- list()

summarised <- function(m) {
  s <- summary(m)
  table <- matrix(NA, length(coef(m)), 4)
  table[!is.na(coef(m)), ] <- coef(s)
  list(
    coefficients = columns(cbind(table, confint(m)), c(tested, "conf_low", "conf_high")),
    model = list(
      n = nobs(m), sigma = s$sigma, r_squared = s$r.squared, adj_r_squared = s$adj.r.squared,
      f_statistic = unname(s$fstatistic[1]), df_residual = m$df.residual, ss_residual = deviance(m),
      log_likelihood = c(logLik(m)), aic = AIC(m), bic = BIC(m)
    )
  )
}
formulas <- c(
  "y ~ x", "y ~ 0 + x", "y ~ x + z - 1", "y ~ x + g", "y ~ 0 + g + h", "y ~ x * g", "y ~ g * h", "y ~ g / x",
  "y ~ g:x", "y ~ g + x %in% g", "y ~ (x + z + g)^2", "y ~ x * g * h - x:g:h", "y ~ g * e", "y ~ g + nest",
  "y ~ x + z + I(x + z) + w", "y ~ poly(x, 3) + z", "y ~ poly(x, 2, raw = TRUE) * h", "y ~ x + I(x^2)",
  "log(y) ~ log10(x) + sqrt(w)", "I(1/y) ~ I(1/x) + exp(w)", "scale(y) ~ scale(x) * scale(z)",
  "y ~ factor(dose) + x", "y ~ relevel(factor(g), ref = 'c')", "y ~ I(x > 5) * z", "y ~ x + offset(2 * z)",
  "y ~ x + m", "y ~ abs(z - 5) + log1p(w) + log2(x)"
)
out$fits <- each(formulas, function(f) summarised(fit(f)))
out$weighted_fits <- each(formulas, function(f) summarised(fit(f, TRUE)))

new <- data.frame(x = c(2, 5.5, 14), z = c(4, 6, 5), g = c("a", "c", "b"), h = c("yes", "no", "no"), w = c(1, 2, 0.5))
out$new <- as.list(new)
predicted <- function(m, weights) each(c("confidence", "prediction"), function(kind) {
  columns(predict(m, new, interval = kind, weights = weights), c("fit", "lower", "upper"))
})
predictors <- c("y ~ x * g + z", "y ~ poly(x, 2) + scale(z) + h", "log(y) ~ log(x)", "y ~ x + offset(z)")
out$predictions <- each(predictors, function(f) predicted(fit(f), 1))
out$weighted_predictions <- each(predictors, function(f) predicted(fit(f, TRUE), new$w))

by_term <- function(table) {
  table <- table[rownames(table) != "(Intercept)", ]
  list(term = rownames(table), df = table$Df, sum_sq = table$`Sum Sq`, statistic = table[[grep("^F", names(table))]],
       p_value = table$`Pr(>F)`)
}
sum_coded <- function(f) {
  old <- options(contrasts = c("contr.sum", "contr.poly"))
  on.exit(options(old))
  fit(f)
}
out$anova <- list(
  `1` = each(c("y ~ g * h + x", "y ~ x * g", "y ~ g * e"), function(f) by_term(anova(fit(f)))),
  `2` = each(c("y ~ g * h + x", "y ~ x * g * h", "y ~ g * e", "y ~ poly(x, 2) + g"), function(f) {
    by_term(suppressMessages(Anova(fit(f))))
  }),
  `3` = each(c("y ~ g * h + x", "y ~ x * g * h"), function(f) by_term(Anova(sum_coded(f), type = 3)))
)
out$hc3_anova <- by_term(Anova(fit("y ~ g * h + x"), white.adjust = "hc3"))[c("term", "statistic", "p_value")]

sandwiches <- function(m) {
  one <- function(v, df = m$df.residual) {
    list(coefficients = columns(coeftest(m, v, df = df), tested),
         f = linearHypothesis(m, diag(length(coef(m)))[-1, ], vcov. = v)$F[2])
  }
  c(each(paste0("hc", 0:3), function(kind) one(vcovHC(m, toupper(kind)))), list(
    cluster = one(vcovCL(m, d$site, type = "HC1"), 11),
    hac = one(NeweyWest(m, lag = 4, prewhite = FALSE, adjust = TRUE, order.by = d$time))
  ))
}
out$sandwich <- sandwiches(fit("y ~ x + g + z"))
out$weighted_sandwich <- sandwiches(fit("y ~ x + g + z", TRUE))

m <- fit("y ~ x + z + g")
f_test <- function(...) with(linearHypothesis(m, c(...)), list(df = Df[2], statistic = F[2], p_value = `Pr(>F)`[2]))
out$hypotheses <- list(
  `x = 1.5` = f_test("x = 1.5"), `g[b] = g[c], x + 2 * z = 0` = f_test("gb = gc", "x + 2 * z = 0"),
  `g = 0` = f_test("gb", "gc"), `(Intercept) = 10` = f_test("(Intercept) = 10")
)
nested <- anova(fit("y ~ x"), fit("y ~ x + g"), fit("y ~ x * h + g"))
out$compare <- list(df_residual = nested$Res.Df, ss_residual = nested$RSS, statistic = nested$F, p_value = nested$`Pr(>F)`)

m <- fit("y ~ g * h + x * h + z")
estimates <- function(grid, p = FALSE) {
  s <- summary(grid, infer = TRUE)
  c(list(estimate = s[[attr(s, "estName")]], std_error = s$SE, conf_low = s$lower.CL, conf_high = s$upper.CL),
    if (p) list(p_value = s$p.value))
}
quietly <- suppressMessages
out$marginal <- list(
  means = estimates(quietly(emmeans(m, "g"))), means_by = estimates(emmeans(m, "g", by = "h")),
  means_at = estimates(quietly(emmeans(m, "h", at = list(x = 3)))),
  means_hc3 = estimates(quietly(emmeans(m, "g", vcov. = vcovHC(m, "HC3")))),
  contrasts = estimates(pairs(quietly(emmeans(m, "g"))), TRUE),
  contrasts_by = estimates(pairs(emmeans(m, "g", by = "h")), TRUE),
  holm = estimates(pairs(quietly(emmeans(m, c("g", "h"))), adjust = "holm"), TRUE),
  bonferroni = estimates(pairs(quietly(emmeans(m, c("g", "h"))), adjust = "bonferroni"), TRUE),
  slopes = estimates(emtrends(m, "h", var = "x"), TRUE),
  slopes_numeric = estimates(emtrends(fit("y ~ x * z"), "z", var = "x", at = list(z = mean(d$z) + sd(d$z) * -1:1)), TRUE)
)
# Over 1,000 rows, where the p-value comes from the statistic's exact mean and variance.
t <- 1:1200
long <- data.frame(x = sin(t / 40), z = t %% 17, y = (t^2 * 37) %% 1009 + 0.06 * ((t - 1)^2 * 37) %% 1009)
out$long_durbin_watson <- with(dwtest(y ~ x + z, data = long, alternative = "two.sided", exact = FALSE),
                               list(statistic = unname(statistic), p_value = p.value))
out$standardized <- columns(coef(summary(fit("scale(y) ~ scale(x) * scale(z) + g"))), tested)

measured <- function(m) list(
  fitted = unname(fitted(m)), residual = unname(resid(m)), leverage = unname(hatvalues(m)),
  std_residual = unname(rstandard(m)), student_residual = unname(rstudent(m)),
  cooks_distance = unname(cooks.distance(m)), dffits = unname(dffits(m))
)
out$influence <- measured(fit("y ~ x + g + m"))
out$weighted_influence <- measured(fit("y ~ x + g + m", TRUE))
out$vif <- unname(vif(fit("y ~ x + z + m + g"))[, 1])
m <- fit("y ~ x + z + g")
test_of <- function(t) list(statistic = unname(t$statistic), p_value = unname(t$p.value))
out$tests <- lapply(list(
  shapiro_wilk = shapiro.test(resid(m)), breusch_pagan = bptest(m), reset = resettest(m),
  durbin_watson = dwtest(m, alternative = "two.sided", exact = TRUE, iterations = 1000)
), test_of)
profile <- boxcox(m, lambda = seq(-1, 3, 1e-4), plotit = FALSE)
out$boxcox <- c(profile$x[which.max(profile$y)], range(profile$x[profile$y > max(profile$y) - qchisq(0.95, 1) / 2]))
robust <- rlm(stack.loss ~ ., stackloss, method = "MM")
out$rlm <- list(estimate = unname(coef(robust)), std_error = unname(coef(summary(robust))[, 2]), scale = robust$s)

correlation <- function(t) c(list(estimate = unname(t$estimate), p_value = t$p.value),
                             if (!is.null(t$conf.int)) list(conf_low = t$conf.int[1], conf_high = t$conf.int[2]))
sides <- c(`two-sided` = "two.sided", greater = "greater", less = "less")
out$pearson <- lapply(sides, function(side) correlation(cor.test(d$y, d$m, alternative = side)))
ranked <- function(method, rows, x, ...) lapply(sides, function(side) {
  correlation(cor.test(d[rows, x], d$time[rows], method = method, alternative = side, ...))
})
out$ranks <- list(
  `spearman 9 y` = ranked("spearman", 1:9, "y"), `spearman 25 y` = ranked("spearman", 1:25, "y"),
  `spearman 90 dose` = ranked("spearman", 1:90, "dose", exact = FALSE),
  `kendall 25 y` = ranked("kendall", 1:25, "y"), `kendall 90 dose` = ranked("kendall", 1:90, "dose", exact = FALSE)
)
some <- c("y", "x", "z", "m")
out$cov <- cov(d[some], use = "pairwise")
out$listwise_spearman <- cor(d[some], use = "complete", method = "spearman")
p <- combn(some, 2, function(pair) cor.test(d[[pair[1]]], d[[pair[2]]])$p.value)
out$adjusted <- list(holm = p.adjust(p, "holm"), bh = p.adjust(p, "BH"), bonferroni = p.adjust(p, "bonferroni"))
out$partial <- list(estimate = cor(resid(fit("y ~ z + g")), resid(fit("w ~ z + g"))),
                    p_value = coef(summary(fit("y ~ z + g + w")))["w", 4])
out$eta <- list(estimate = sqrt(summary(fit("y ~ g"))$r.squared), p_value = anova(fit("y ~ g"))$`Pr(>F)`[1])
out$chi_square <- test_of(suppressWarnings(chisq.test(d$g, d$dose, correct = FALSE)))
out$fisher <- fisher.test(d$h[1:16], d$e[1:16])$p.value
out$ordinal <- correlation(cor.test(d$dose, d$site, method = "kendall", exact = FALSE))
out$tukey <- ptukey(c(1, 3.5, 5), 6, 12, lower.tail = FALSE)
out$describe <- list(mean = mean(d$m, na.rm = TRUE), sd = sd(d$m, na.rm = TRUE),
                     q1 = unname(quantile(d$m, 0.25, na.rm = TRUE)), median = median(d$m, na.rm = TRUE))

out$partial_interval <- tanh(atanh(out$partial$estimate) + qnorm(c(0.025, 0.975)) / sqrt(n - 3 - 3))

library(splines)
new <- data.frame(x = c(-2, 1.5, 5, 13), z = c(4, 5, 6, 7), dose = 1:4, g = c("a", "b", "c", "a"), w = 1:4,
                  m = c(NA, 4, 5, 6), site = c(1, 3, 9, 12))
out$functions <- each(c(
  "y ~ ns(x, 1)", "y ~ ns(x, 2)", "y ~ ns(x, df = 3) * g", "y ~ ns(x, df = 7)", "y ~ ns(m, 4)",
  "y ~ ns(x, knots = c(6, 3), Boundary.knots = c(2, 9))", "y ~ ns(x, df = 3, Boundary.knots = c(2, 9))",
  "y ~ 0 + ns(x, df = 4, intercept = TRUE)", "y ~ ns(pmax(x, 4), df = 4)",
  "y ~ bs(x)", "y ~ bs(x, df = 6) + z", "y ~ bs(log(z), knots = 1.5, degree = 1)", "y ~ bs(x, 4, degree = 2)",
  "y ~ cut(x, 4)", "y ~ cut(z, c(-Inf, 4, 6.5, Inf))", "y ~ cut(dose, 1:4, include.lowest = TRUE)",
  "y ~ cut(site, c(1, 3, 9, 12), right = FALSE)", "y ~ cut(x * 1000, c(0, 2501, 2502.5, 5000, 10000))",
  "y ~ cut(x, c(0, 4, 7, 10), labels = c(\"low\", \"mid\", \"high\"))", "y ~ cut(x, c(0, 4, 7, 10), labels = FALSE)",
  "y ~ ifelse(is.na(m), 0, m) + is.na(m)", "y ~ ifelse(g == \"a\", m, z)", "y ~ ifelse(x > 5, \"far\", \"near\")",
  "y ~ ifelse(x > 5, log(x - 5), 0) + x", "y ~ I(is.na(m) | m > 5)", "y ~ I(g %in% c(\"a\", \"c\")) + I(site %in% 2:5)",
  "y ~ pmin(x, z, 6) + pmax(m, z, na.rm = TRUE)", "y ~ round(x, 1) + round(z) + floor(w) + ceiling(x / 3)",
  "y ~ sin(2 * pi * x / 9) + cos(x) + as.numeric(z > 5) + I(site%%2)", "y ~ scale(z, center = FALSE)"
), function(formula) {
  m <- suppressWarnings(fit(formula))
  # R cuts new data at breaks of its own, where fitline keeps those of the fit.
  predicted <- if (formula != "y ~ cut(x, 4)") unname(suppressWarnings(predict(m, new)))
  list(n = nobs(m), estimate = I(unname(coef(m))), levels = I(as.character(unlist(m$xlevels))), predicted = predicted)
})
out$rounded <- round(c(0.15, 0.25, 0.35, 0.45, 0.55, 0.65, -2.675, 1.005), rep(c(1, 2), c(6, 2)))
out$summaries <- unname(coef(fit("y ~ I((m - mean(m, na.rm = TRUE)) / sd(m, na.rm = TRUE)) + I(x > median(x)) + I((z - min(z)) / max(z))")))
out$vcov <- unname(vcovHC(fit("y ~ x * g", TRUE), "HC3"))
delta <- deltaMethod(fit("y ~ x + z + w"), "exp(x / 10) / z + sqrt(x)", vcov. = vcovHC)
out$delta <- list(estimate = delta$Estimate, std_error = delta$SE)

lines <- vapply(names(out), function(name) {
  paste0('"', name, '": ', toJSON(out[[name]], auto_unbox = TRUE, digits = I(15), na = "null", null = "null"))
}, "")
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "tests/reference/r.json")
