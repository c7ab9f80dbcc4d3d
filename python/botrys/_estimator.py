"""What the estimators share."""

import os
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _core
from ._frames import align_columns, find_category_indices, is_frame, normalize_frame
from ._input import Floats, Labels, as_input, get_column_names, session_for


def restarts_of(n_init: int | str) -> int:
    if n_init != "auto" and not (isinstance(n_init, Integral) and int(n_init) > 0):
        raise ValueError(f"n_init must be 'auto' or a positive whole number, not {n_init!r}")
    return 0 if n_init == "auto" else int(n_init)


class Estimator(BaseEstimator):
    device: str
    n_jobs: int | None
    _takes_categories = False
    _keeps_compact = False
    _fitted_to_frame = False
    _column_labels: tuple[Any, ...] = ()  # Of a frame whose labels scikit-learn does not check.
    _category_indices: tuple[int, ...] = ()

    def _get_inspection_metric(self) -> str | None:
        """The metric under which the columns' scales are checked, or None if the method does not depend on them."""
        return "euclidean"

    def _input(self, x: Any, fitting: bool, least_rows: int = 1) -> tuple[_core.Session, _core.Input]:
        session = session_for(x, self.device, self.n_jobs)
        if fitting and type(x) is np.ndarray:  # scikit-learn's validation takes longer than a small fit.
            data = as_input(session, x, False, least_rows, self._keeps_compact)
            self._fitted_to_frame, self._category_indices, self.n_features_in_ = False, (), x.shape[1]
            self._column_labels = ()
            self.__dict__.pop("feature_names_in_", None)
        else:
            if fitting:
                has_other_labels = is_frame(x) and not all(isinstance(label, str) for label in x.columns)
                self._column_labels = tuple(x.columns) if has_other_labels else ()
            else:
                check_is_fitted(self)
                x = align_columns(x, self._column_labels, "X")
            x = normalize_frame(x, () if fitting else self._category_indices)
            category_indices = find_category_indices(x)
            if category_indices and not self._takes_categories:
                names = list(x.columns[category_indices])
                raise ValueError(f"the columns {names} are not numbers; KMedoids(metric='gower') can use them")
            if fitting:
                self._fitted_to_frame, self._category_indices = bool(category_indices), tuple(category_indices)
            if self._fitted_to_frame and not is_frame(x):
                raise ValueError("this model was fitted to a frame with categories, so it needs a frame")
            data = as_input(session, x, self._fitted_to_frame, least_rows, self._keeps_compact)
            validate_data(self, x, reset=fitting, skip_check_array=True)
        if fitting:
            _core.inspect(session, data, get_column_names(x), self._get_inspection_metric())
        return session, data


class Predictor(Estimator):
    _model: _core.Model

    def _build_model(self, session: _core.Session) -> _core.Model:
        """The model with the current values of the fitted attributes, which the caller may have changed."""
        raise NotImplementedError

    def _predict(self, x: Any, memberships: bool = False) -> tuple[Labels, Floats, Floats]:
        session, data = self._input(x, fitting=False)
        return _core.predict(session, self._build_model(session), data, memberships)

    def predict(self, X: Any) -> Labels:
        """Each row's cluster. The fitted rows get `labels_`."""
        return self._predict(X)[0]

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """Writes the fit for `botrys predict`."""
        check_is_fitted(self)
        model = self._build_model(session_for(None, self.device, self.n_jobs))
        model.save(os.fspath(path), list(getattr(self, "feature_names_in_", [])))
