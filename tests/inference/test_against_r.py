import numpy as np
import pytest
from support import REFERENCE, SURVEY, R, close, column, same_columns, same_values, simulated

import fitline as fl
from fitline.fitting import least_squares as fitting

PLAIN_AND_WEIGHTED = pytest.mark.parametrize(("prefix", "weights"), [("", None), ("weighted_", "w")])
ERRORS = {f"hc{k}": {"se": f"hc{k}"} for k in range(4)}
ERRORS |= {"cluster": {"cluster": "site", "se": "cr1"}, "hac": {"lags": 4, "order": "time"}}


@pytest.fixture(params=["exact", "fast"])
def tier(request, monkeypatch):
    if request.param == "fast":
        monkeypatch.setattr(fitting, "EXACT_CELLS", 0)


@PLAIN_AND_WEIGHTED
@pytest.mark.parametrize("formula", R["fits"])
def test_fit(formula, prefix, weights, tier):
    found, expected = fl.lm(formula, SURVEY, weights=weights).to_dict(), R[prefix + "fits"][formula]
    columns = expected["coefficients"]
    if formula == "y ~ g + nest":  # R tests g, although it never changes within a nest
        untested = {key: [values[0], None, None, *values[3:]] for key, values in columns.items()}
        columns = untested | {"estimate": columns["estimate"]}
    same_columns(found["coefficients"], columns, atol=1e-13)
    same_values(found, expected["model"])


@PLAIN_AND_WEIGHTED
@pytest.mark.parametrize("interval", ["confidence", "prediction"])
@pytest.mark.parametrize("formula", R["predictions"])
def test_prediction(formula, interval, prefix, weights):
    found = fl.lm(formula, SURVEY, weights=weights).predict(R["new"], interval=interval, scale="model")
    same_columns(found.to_dicts(), R[prefix + "predictions"][formula][interval])


@pytest.mark.parametrize(("kind", "formula"), [(k, f) for k, tables in R["anova"].items() for f in tables])
def test_anova(kind, formula, tier):
    same_columns(fl.lm(formula, SURVEY).anova(int(kind)).rows, R["anova"][kind][formula])


def test_anova_with_robust_errors():
    same_columns(fl.lm("y ~ g * h + x", SURVEY, se="hc3").anova().rows, R["hc3_anova"])


@PLAIN_AND_WEIGHTED
@pytest.mark.parametrize("kind", ERRORS)
def test_sandwich(kind, prefix, weights):
    model, expected = fl.lm("y ~ x + g + z", SURVEY, weights=weights, **ERRORS[kind]), R[prefix + "sandwich"]
    same_columns(model.records(), expected[kind]["coefficients"])
    close(model.f_statistic, expected[kind]["f"])
    assert model.se == ERRORS[kind].get("se", kind)


@pytest.mark.parametrize("hypothesis", R["hypotheses"])
def test_linear_hypothesis(hypothesis):
    same_values(fl.lm("y ~ x + z + g", SURVEY).test(hypothesis).to_dict(), R["hypotheses"][hypothesis])


def test_compare():
    models = [fl.lm(formula, SURVEY) for formula in ("y ~ x", "y ~ x + g", "y ~ x * h + g")]
    same_columns(fl.compare(*models).rows, R["compare"])


def test_marginal_means_contrasts_and_slopes():
    formula = "y ~ g * h + x * h + z"
    model = fl.lm(formula, SURVEY)
    found = {
        "means": model.means("g"),
        "means_by": model.means("g", by="h"),
        "means_at": model.means("h", at={"x": 3}),
        "means_hc3": fl.lm(formula, SURVEY, se="hc3").means("g"),
        "slopes": model.slopes("x", by="h"),
        "slopes_numeric": fl.lm("y ~ x * z", SURVEY).slopes("x", by="z"),
    }
    for name, result in found.items():
        same_columns(result.rows, R["marginal"][name])
    # R documents four decimals for qtukey.
    same_columns(model.contrasts("g").rows, R["marginal"]["contrasts"], atol=1e-4)
    same_columns(model.contrasts("g", by="h").rows, R["marginal"]["contrasts_by"], atol=1e-4)
    assert column(model.contrasts("g").rows, "contrast") == ["a - b", "a - c", "b - c"]


def test_standardized():
    same_columns(fl.lm("y ~ x * z + g", SURVEY).standardized().rows, R["standardized"])


def test_robust_fit_agrees_with_rlm():
    model = fl.lm("stack.loss ~ .", REFERENCE / "stackloss.csv", method="robust")
    close(list(model.coef.values()), R["rlm"]["estimate"], 0.01)
    close(model.sigma, R["rlm"]["scale"], 0.01)
    assert 21 in model.to_dict()["downweighted"]


@pytest.mark.parametrize("adjust", ["holm", "bonferroni"])
def test_adjusted_contrasts(adjust):
    found = fl.lm("y ~ g * h + x * h + z", SURVEY).contrasts(["g", "h"], adjust=adjust)
    same_columns(found.rows, R["marginal"][adjust], 1e-7)


@pytest.mark.parametrize(("kind", "power"), [("hc2", 1), ("hc3", 2)])
def test_a_row_of_leverage_one_counts_with_the_pooled_variance(kind, power):
    """R gives NaN here, so the sandwich is written out."""
    data = simulated(30) | {"alone": np.arange(30) == 7}
    x = np.column_stack([np.ones(30), data["x"], data["alone"]])
    bread = np.linalg.pinv(x)
    residuals, free = data["y"] - x @ bread @ data["y"], 1 - np.diag(x @ bread)
    squares = np.where(
        data["alone"], residuals @ residuals / 27, residuals**2 / np.maximum(free, 1e-9) ** power
    )
    found = fl.lm("y ~ x + alone", data, se=kind).records()
    close(column(found, "std_error"), np.sqrt(bread**2 @ squares))
