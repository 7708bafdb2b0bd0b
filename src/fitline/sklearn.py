"""fitline as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np

from fitline.api import one_model
from fitline.data.readers.frames import columns_of_matrix
from fitline.errors import FitlineError, quoted
from fitline.fitting.options import FitOptions
from fitline.formula.nodes import Name
from fitline.options import options_of

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted
except ImportError:
    raise FitlineError('fitline.sklearn needs scikit-learn: pip install "fitline[sklearn]"') from None

_DEFAULTS = {option.name: option.default for option in options_of(FitOptions)}


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A linear model for pipelines and cross-validation. It takes the options of lm().

    The formula's response is `y`. Its predictors are the columns of a frame, or x1, x2, ... of an array.
    After fit(), `model_` is the fitline model, and `coef_` follows its terms.
    """

    def __init__(self, formula: str = "y ~ .", **options: Any) -> None:
        if unknown := options.keys() - _DEFAULTS.keys():
            raise FitlineError(f"Regressor has no option {quoted(min(unknown))}.")
        self.formula = formula
        for name, value in (_DEFAULTS | options).items():
            setattr(self, name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("formula", *_DEFAULTS)}

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        changed = (
            f", {name}={value!r}"
            for name, value in self.get_params().items()
            if name in _DEFAULTS and repr(value) != repr(_DEFAULTS[name])
        )
        return f"Regressor({self.formula!r}{''.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        columns, options = _columns(X), {name: getattr(self, name) for name in _DEFAULTS}
        if "y" in columns:
            raise FitlineError('X has a column "y", which is the name of the response. Rename it.')
        if sample_weight is not None and options["weights"] is not None:
            raise FitlineError("Give either weights= or sample_weight, not both.")
        if sample_weight is not None:
            options["weights"] = np.asarray(sample_weight)
        response = np.asarray(y)
        model = one_model(
            self.formula,
            columns | {"y": response[:, 0] if response.shape[1:] == (1,) else response},
            **options,
        )
        fit = model.internals
        if fit.design.transform.base != Name("y") or fit.branches is None or "y" in (options["define"] or ()):
            raise FitlineError(
                "The formula's response must be y, or a transformation of y that can be undone."
            )
        self.model_, self.n_features_in_ = model, len(columns)
        slopes = list(model.coef.values())
        has_intercept = fit.design.formula.intercept and not fit.design.formula.absorbs
        self.intercept_, self.coef_ = slopes[0] if has_intercept else 0.0, np.array(slopes[has_intercept:])
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(list(columns), object)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """On the scale of y: a median, if the formula transforms it. NaN where a predictor is missing."""
        check_is_fitted(self)
        columns = _columns(X)
        if not hasattr(X, "columns"):
            if len(columns) != self.n_features_in_:
                raise FitlineError(f"X has {len(columns)} columns, but the fit had {self.n_features_in_}.")
            columns = dict(zip(getattr(self, "feature_names_in_", columns), columns.values(), strict=True))
        return np.array(self.model_.predict(columns, interval="confidence")["fit"], float)


def _columns(X: Any) -> dict[str, Any]:
    return columns_of_matrix(X.toarray() if hasattr(X, "toarray") else X)
