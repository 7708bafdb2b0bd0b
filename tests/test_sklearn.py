import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import SURVEY, close

import fitline as fl
from fitline.sklearn import Classifier, Regressor

FRAME = pd.read_csv(SURVEY).sample(frac=1, random_state=0)
X, Y = FRAME[["x", "z", "w"]], FRAME["y"]


def test_a_pipeline_on_two_processes_scores_as_scikit_learns_own():
    ours, theirs = (make_pipeline(StandardScaler(), last) for last in (Regressor(), LinearRegression()))
    close(cross_val_score(ours, X, Y, n_jobs=2), cross_val_score(theirs, X, Y))


def test_the_classifier_is_unpenalised_logistic_regression():
    classes = np.where(Y.median() < Y, "high", "low")
    ours, theirs = (
        e.fit(X, classes)
        for e in (Classifier(), LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12))
    )
    close(ours.predict_proba(X), theirs.predict_proba(X), 1e-6)
    assert (ours.predict(X) == theirs.predict(X)).all()


def test_sample_weights():
    ours, theirs = (e.fit(X, Y, sample_weight=FRAME["dose"]) for e in (Regressor(), LinearRegression()))
    close(ours.predict(X[["w", "x", "z"]]), theirs.predict(X))
    close(ours.predict(X.to_numpy()), theirs.predict(X))


def test_a_search_over_formulas_and_options():
    grid = {"formula": ["y ~ z", "log(y) ~ ns(x, 2) * h + z + g"], "method": ["ols", "robust"]}
    search = GridSearchCV(Regressor(missing="mean"), grid, error_score="raise").fit(
        FRAME.drop(columns="y"), Y
    )
    assert search.best_params_["formula"] == grid["formula"][1]
    expected = fl.lm(grid["formula"][1], FRAME, method=search.best_params_["method"])
    close(search.predict(FRAME), expected.predict()["fit"])


def test_a_clone_has_the_options_and_not_the_fit():
    copy = clone(Regressor("y ~ r", define={"r": "x / w"}, se="hc3").fit(X, Y))
    assert repr(copy) == "Regressor('y ~ r', define={'r': 'x / w'}, se='hc3')"
    with pytest.raises(NotFittedError):
        copy.predict(X)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: Regressor(weight="w"), "no option"),
        (lambda: Regressor().fit(FRAME, Y), 'column "y"'),
        (lambda: Regressor("x ~ z").fit(X, Y), "must be y"),
        (lambda: Regressor(define={"y": "log(y)"}).fit(X, Y), "must be y"),
        (lambda: Regressor().fit(X, Y).predict(np.ones((2, 2))), "fit had 3"),
    ],
)
def test_refusals(attempt, words):
    with pytest.raises(fl.FitlineError, match=words):
        attempt()


def test_a_second_fit_forgets_the_first():
    ours, theirs = Regressor().fit(X, Y).fit(X.to_numpy(), Y), LinearRegression().fit(X.to_numpy(), Y)
    close(
        [*ours.predict(X.to_numpy()), *ours.coef_, ours.intercept_],
        [*theirs.predict(X.to_numpy()), *theirs.coef_, theirs.intercept_],
    )
