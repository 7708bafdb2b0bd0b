# Writes paper.json (R's answers for survey.csv). Run from the project's root:
#   Rscript tests/reference/paper.R
# Needs R 4.5 with emmeans, jsonlite, mvtnorm and polycor.
suppressPackageStartupMessages(for (name in c("emmeans", "jsonlite", "mvtnorm", "polycor")) library(name, character.only = TRUE))
d <- read.csv("tests/reference/survey.csv", stringsAsFactors = TRUE)
model <- lm(y ~ x + factor(dose), d)
means <- emmeans(model, "dose")
against <- contrast(means, "trt.vs.ctrl", adjust = "none")
found <- summary(against)
correlation <- cov2cor(vcov(against))
k <- nrow(found)
inside <- function(t) pmvt(rep(-t, k), rep(t, k), df = df.residual(model), corr = correlation, algorithm = GenzBretz(2e6, 1e-7))
set.seed(1)
reach <- uniroot(function(t) inside(t) - 0.95, c(2, 3), tol = 1e-7)$root
items <- polychor(findInterval(d$x, c(3, 5, 8)), findInterval(d$y, c(12, 17, 22)), std.err = TRUE, control = list(reltol = 1e-14))
write_json(list(
  dunnett = list(
    p_value = sapply(abs(found$t.ratio), function(t) 1 - inside(t)),
    conf_low = found$estimate - reach * found$SE,
    cohens_d = summary(eff_size(means, sigma(model), df.residual(model), "trt.vs.ctrl"))$effect.size
  ),
  polychoric = items$rho
), "tests/reference/paper.json", digits = NA, auto_unbox = TRUE)
