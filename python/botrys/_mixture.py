"""Gaussian mixtures as a scikit-learn estimator."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning

from . import _core
from ._estimator import Predictor, restarts_of
from ._input import Floats, Labels, RandomState, seed_of

_FAMILIES = {"full": "VVV", "tied": "EEE", "diag": "VVI", "spherical": "VII"}


class GaussianMixture(DensityMixin, Predictor):
    """EM. `covariance_type` is one of scikit-learn's four, or any of mclust's 14 families, such as 'VEV'."""

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float | None = None,
        reg_covar: float = 1e-6,
        max_iter: int = 1000,
        n_init: int | str = "auto",
        random_state: RandomState = None,
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.covariance_type, self.tol, self.reg_covar = (
            n_components,
            covariance_type,
            tol,
            reg_covar,
        )
        self.max_iter, self.n_init, self.random_state, self.device, self.n_jobs = (
            max_iter,
            n_init,
            random_state,
            device,
            n_jobs,
        )

    def fit(self, X: Any, y: Any = None) -> "GaussianMixture":
        self.fit_predict(X)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Labels:
        family = _FAMILIES.get(self.covariance_type, self.covariance_type)
        options = (restarts_of(self.n_init), self.max_iter, self.tol, self.reg_covar, seed_of(self.random_state))
        session, data = self._input(X, True, 2)
        fit = _core.gmm(session, data, self.n_components, family, *options)
        self._model, labels, self.weights_, self.means_, spreads, loglik, self._df, self.n_iter_, self.converged_ = fit
        self.lower_bound_ = loglik / len(labels)
        self._describe(spreads)
        if not self.converged_:
            message = f"EM did not converge in max_iter={self.max_iter} iterations; raise max_iter or tol"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return labels

    def _get_inspection_metric(self) -> str | None:
        return None

    def _build_model(self, session: _core.Session) -> _core.Model:
        means, covariances = np.ascontiguousarray(self.means_, np.float64), np.asarray(self.covariances_, np.float64)
        k, d = means.shape
        if covariances.ndim == 1 or self.covariance_type == "diag":
            covariances = np.broadcast_to(covariances.reshape(k, -1), (k, d))
        else:
            covariances = np.broadcast_to(covariances, (k, d, d))
        return self._model.replace_mixture(
            np.ascontiguousarray(self.weights_, np.float64), means, covariances.flatten()
        )

    def _describe(self, spreads: Floats) -> None:
        """In scikit-learn's shapes. One of mclust's families has whole matrices."""
        k, d = self.means_.shape
        if self.covariance_type in ("diag", "spherical"):
            self.covariances_ = spreads if self.covariance_type == "diag" else spreads[:, 0]
            self.precisions_, self.precisions_cholesky_ = 1 / self.covariances_, self.covariances_**-0.5
            return
        whole = spreads.reshape(k, d, d) if spreads.shape[1] > d else spreads[:, :, None] * np.eye(d)
        self.covariances_ = whole[0] if self.covariance_type == "tied" else whole
        self.precisions_cholesky_ = np.triu(np.linalg.inv(np.linalg.cholesky(self.covariances_)).swapaxes(-1, -2))
        self.precisions_ = self.precisions_cholesky_ @ self.precisions_cholesky_.swapaxes(-1, -2)

    def predict_proba(self, X: Any) -> Floats:
        return self._predict(X, memberships=True)[1]

    def score_samples(self, X: Any) -> Floats:
        """Each row's log-density."""
        return self._predict(X)[2]

    def score(self, X: Any, y: Any = None) -> float:
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """Lower is better, as in scikit-learn. The command line gives its negative."""
        densities = self.score_samples(X)
        return float(self._df * np.log(len(densities)) - 2 * densities.sum())

    def aic(self, X: Any) -> float:
        return float(-2 * self.score_samples(X).sum() + 2 * self._df)
