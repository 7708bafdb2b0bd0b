"""fitline as a scikit-learn estimator."""

from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from fitline.api import one_model
from fitline.data.readers.frames import columns_of_matrix
from fitline.errors import FitlineError, quoted
from fitline.fitting.options import ModelOptions
from fitline.formula.nodes import Name
from fitline.options import options_of

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.validation import check_is_fitted
except ImportError:
    raise FitlineError('fitline.sklearn needs scikit-learn: pip install "fitline[sklearn]"') from None

_DEFAULTS = {option.name: option.default for option in options_of(ModelOptions)}


class _Estimator(BaseEstimator):  # type: ignore[misc]
    _defaults: ClassVar[dict[str, Any]]

    def __init__(self, formula: str = "y ~ .", **options: Any) -> None:
        if unknown := options.keys() - self._defaults.keys():
            raise FitlineError(f"{type(self).__name__} has no option {quoted(min(unknown))}.")
        self.formula = formula
        for name, value in (self._defaults | options).items():
            setattr(self, name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("formula", *self._defaults)}

    def _changed(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in self._defaults}
        return {name: value for name, value in given.items() if repr(value) != repr(self._defaults[name])}

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        changed = "".join(f", {name}={value!r}" for name, value in self._changed().items())
        return f"{type(self).__name__}({self.formula!r}{changed})"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _fit(self, X: Any, y: np.ndarray, sample_weight: Any, **settled: Any) -> Self:
        columns, options = _columns(X), settled | self._changed()
        if "y" in columns:
            raise FitlineError('X has a column "y", which is the name of the response. Rename it.')
        if sample_weight is not None and "weights" in options:
            raise FitlineError("Give either weights= or sample_weight, not both.")
        if sample_weight is not None:
            options["weights"] = np.asarray(sample_weight)
        model = one_model(self.formula, columns | {"y": y}, **options)
        fit = model.internals
        if (
            fit.design.transform.base != Name("y")
            or fit.branches is None
            or "y" in (options.get("define") or ())
        ):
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

    def _expected(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        columns = _columns(X)
        if not hasattr(X, "columns"):
            if len(columns) != self.n_features_in_:
                raise FitlineError(f"X has {len(columns)} columns, but the fit had {self.n_features_in_}.")
            columns = dict(zip(getattr(self, "feature_names_in_", columns), columns.values(), strict=True))
        return np.array(self.model_.predict(columns, interval="confidence")["fit"], float)


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A model for pipelines and cross-validation. It takes the options of lm(), or with `family` of glm().

    The formula's response is `y`. Its predictors are the columns of a frame, or x1, x2, ... of an array.
    After fit(), `model_` is the fitline model, and `coef_` follows its terms.
    """

    _defaults = _DEFAULTS

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, _flat(y), sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """On the scale of y: a median, if the formula transforms it. NaN where a predictor is missing."""
        return self._expected(X)


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Logistic regression for two classes, used as Regressor is. It takes the options of glm()."""

    _defaults = _DEFAULTS | {"family": "binomial", "method": "ml", "intervals": "wald"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if (
            labels := pl.Series([None if v != v else v for v in _flat(y).tolist()], strict=False)
        ).has_nulls():
            raise FitlineError(f"y has no class at row {labels.is_null().arg_true()[0] + 1}.")
        self.classes_, codes = np.unique(_flat(y), return_inverse=True)
        if len(self.classes_) != 2:
            raise FitlineError(
                f"Only binary classification is supported, but y has {len(self.classes_)} classes."
            )
        return self._fit(X, codes, sample_weight, family="binomial", intervals="wald")

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`. NaN where a predictor is missing."""
        chances = self._expected(X)
        return np.column_stack([1 - chances, chances])

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class."""
        if np.isnan(chances := self._expected(X)).any():
            row = np.isnan(chances).argmax() + 1
            raise FitlineError(
                f'Row {row} has a missing predictor, and so no class. Fit with missing="median".'
            )
        return np.asarray(self.classes_[(chances > 0.5) * 1])


def _flat(y: Any) -> np.ndarray:
    values = np.asarray(y)
    return values[:, 0] if values.shape[1:] == (1,) else values


def _columns(X: Any) -> dict[str, Any]:
    return columns_of_matrix(X.toarray() if hasattr(X, "toarray") else X)
