"""Write a golden file for each kind of model, with the answers of the fitline that wrote it.

Run it once for each new format, with that format's release: python tests/saved/make.py
It never replaces a file, and adds the kinds that this fitline can store and that have no file yet.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import fitline as fl

HERE = Path(__file__).parent
FRAME = pd.read_csv(HERE.parent / "reference" / "survey.csv").assign(
    day=lambda frame: pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["time"], "D"),
    high=lambda frame: frame["z"] > 5,
    single=lambda frame: frame["w"].astype(np.float32),
)
NEW = FRAME.iloc[[0, 2, 5, 8]].assign(x=[2, 5.5, 14, 3])
# By name: the formula, the options of the fit, and those of the reading.
KINDS = {
    "plain": ("y ~ x * g + z", {}, {}),
    "mean": ("y ~ 1", {"level": 0.9}, {}),
    "no-intercept": ("y ~ 0 + g + x + offset(z / 10)", {}, {}),
    "aliased": ("y ~ x + I(2 * x) + g * e", {}, {}),
    "learnt": ("log(y) ~ poly(x, 2) + scale(z) + center(w) + reverse(dose) + relevel(g, 'b')", {}, {}),
    "weighted": ("sqrt(y) ~ x + h", {"weights": "w"}, {}),
    "folded": ("I((y - 18)^2) ~ x + g", {}, {}),
    "negative-branch": ("I(1 / (y - 100)) ~ x + g", {}, {}),
    "hc0": ("y ~ x + g", {"se": "hc0"}, {}),
    "hc3": ("boxcox(y, 0.3) ~ x + g", {"se": "hc3"}, {}),
    "newey-west": ("y ~ x + g", {"lags": 2, "order": "time"}, {}),
    "clustered": ("y ~ x + g", {"cluster": "site"}, {}),
    "clusters-checked-only": ("y ~ x + g", {"cluster": "site", "se": "classical"}, {}),
    "robust": ("log(y) ~ x + g", {"method": "robust"}, {}),
    "filled": ("y ~ m + g", {"missing": "median"}, {}),
    "dropped": ("y ~ m + g", {}, {"missing_values": {"m": 4.5}}),
    "typed": (
        "y ~ day + high + single + dose + g",
        {},
        {"scales": {"dose": "ordinal"}, "levels": {"g": list("cba")}},
    ),
    "prepared": (
        "y ~ ns(x, 3) + score + cut(w, 2) + g",
        {"define": {"z": "10 - z", "score": "row_mean(scale(z), m, min = 1)"}, "where": "x > 2"}
        | {"weights": "1 / x", "frequencies": "dose"},
        {},
    ),
    "lagged": ("y ~ x + lag(z > 4) + g", {"order": "day"}, {}),
    "cr1": ("y ~ x + g", {"cluster": "site", "se": "cr1"}, {}),
    "two-way": ("y ~ x + g", {"cluster": ["site", "dose"]}, {}),
    "own-dummies": ("y ~ x + g + factor(site)", {"cluster": "site"}, {}),
    "cosines": ("y ~ x + g", {"se": "hac", "order": "time"}, {}),
    "driscoll-kraay": ("y ~ x + g", {"lags": 1, "order": "site", "panel": "dose"}, {}),
    "absorbed": ("log(y) ~ x + g | site + h^dose", {"cluster": "site", "weights": "w"}, {}),
    "random-intercept": ("y ~ x + g + (1 | h)", {}, {}),
    "random-slope": ("y ~ x + g + (1 + x | h:dose)", {"method": "ml"}, {}),
    "logistic": ("h ~ x + g", {"family": "binomial"}, {}),
    "separated": ("e ~ x + g", {"family": "binomial", "link": "probit"}, {}),
    "trials": ("cbind(dose, 4 - dose) ~ x + g", {"family": "quasibinomial", "cluster": "site"}, {}),
    "counts": ("time ~ x + g + offset(log(w))", {"family": "auto"}, {}),
    "gamma": ("y ~ x + g", {"family": "gamma", "link": "inverse", "weights": "w"}, {}),
    "imputed": ("log(y) ~ m * g", {"missing": "impute", "auxiliary": ["z"], "se": "hc3", "seed": 3}, {}),
    "imputed-logistic": ("h ~ m + g", {"family": "binomial", "missing": "impute"}, {}),
    "perfect": ("I(2 * x) ~ I(x + 1) + g", {}, {}),
}


def fitted(name):
    formula, options, reading = KINDS[name]
    return (fl.glm if "family" in options else fl.lm)(formula, fl.read(FRAME, **reading), **options)


def answers(model):
    """What must stay as it is, for a model that is loaded."""
    found = {"model": model.to_dict(), "checks": model.check().to_dict()}
    calls = {
        "predict": lambda: json.loads(model.predict(NEW).to_json(orient="records", double_precision=15)),
        "anova": lambda: model.anova().to_dict()["rows"],
        "contrasts": lambda: model.contrasts("g").to_dict()["rows"],
    }
    for name, call in calls.items():
        try:
            found[name] = call()
        except fl.FitlineError:
            found[name] = "refused"
    return found


if __name__ == "__main__":
    for name in KINDS:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                fitted(name).save(path := Path(scratch, "model.json"))
            except (AttributeError, TypeError, fl.FitlineError):
                continue  # a kind that came later
            folder = HERE / f"format-{json.loads(path.read_text())['fitline_model']}"
            folder.mkdir(exist_ok=True)
            if not (folder / f"{name}.json").exists():
                (folder / f"{name}.json").write_bytes(path.read_bytes())
                (folder / f"{name}.answers.json").write_text(json.dumps(answers(fl.load(path))) + "\n")
