"""Column types, missing values, warnings and assigned attributes."""

import ctypes
import datetime
import os
import pickle
import subprocess
import sys
import warnings
from decimal import Decimal

import botrys
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from gpu_arrays import OnGpu, load_cuda_runtime, requires_gpu
from scipy.spatial import distance
from sklearn import datasets, metrics, mixture
from sklearn.exceptions import ConvergenceWarning

IRIS, SPECIES = datasets.load_iris(return_X_y=True)
NUMBERS = [1.5, 2.5, None, 10.0, 11.0, 30.0]
FLAGS = [True, False, None, True, True, False]
DAYS = [1, 2, None, 10, 11, 30]
WORDS = list("aabbcc")


def replace_none(values, missing):
    return [missing if value is None else value for value in values]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (pd.Series([value and Decimal(str(value)) for value in NUMBERS]), NUMBERS),
        (pd.Series(replace_none(NUMBERS, pd.NA), dtype=object), NUMBERS),
        (pd.Series(replace_none(NUMBERS, pd.NaT), dtype=object), NUMBERS),
        (pd.Series(replace_none(FLAGS, pd.NA), dtype=object), FLAGS),
        (pd.Series(FLAGS, dtype="bool[pyarrow]"), FLAGS),
        (pd.Series(NUMBERS, dtype="double[pyarrow]"), NUMBERS),
        (pd.Series(NUMBERS, dtype="double[pyarrow]").astype(pd.ArrowDtype(pa.decimal128(6, 2))), NUMBERS),
        (pd.Series(pd.to_datetime(DAYS, unit="D")), DAYS),
        (pd.Series(pd.to_datetime(DAYS, unit="D", utc=True)), DAYS),
        (pd.Series(pd.to_datetime(DAYS, unit="D")).astype("timestamp[us][pyarrow]"), DAYS),
        (pd.Series(pd.to_datetime(DAYS, unit="D").to_period("D")), DAYS),
        (pd.Series([day and datetime.time(minute=day) for day in DAYS]), DAYS),
        (pd.Series(pd.to_timedelta(DAYS, unit="D")), DAYS),
    ],
)
def test_columns_are_typed_by_their_values(column, values):
    frame = pd.DataFrame({"x": column, "word": pd.Series(WORDS, dtype=pd.ArrowDtype(pa.string()))})
    expected = pd.DataFrame({"x": np.array(values, float), "word": WORDS})
    np.testing.assert_allclose(botrys.pdist(frame, "gower"), botrys.pdist(expected, "gower"), atol=1e-12)
    fit = botrys.KMedoids(3, metric="gower").fit(frame)
    assert [fit.predict(frame.iloc[[row]])[0] for row in range(6)] == fit.labels_.tolist()
    with pytest.raises(ValueError, match="NaN"):
        botrys.KMeans(2).fit(frame[["x"]])


def test_a_categorical_column_stays_categorical_in_predict():
    frame = pd.DataFrame({"code": [1, 1, 2, 2, "x", "x"], "flag": pd.Categorical([True, True, False] * 2)})
    fit = botrys.KMedoids(3, metric="gower").fit(frame)
    np.testing.assert_array_equal(fit.predict(frame[:4].astype({"code": int, "flag": bool})), fit.labels_[:4])


def test_masked_cells_are_missing():
    masked = np.ma.masked_greater(IRIS, 7.5)
    np.testing.assert_array_equal(botrys.pdist(masked, "gower"), botrys.pdist(masked.filled(np.nan), "gower"))
    fit = botrys.KMedoids(3).fit(IRIS)
    for function in (botrys.pdist, botrys.linkage, botrys.KMeans(3).fit, fit.predict, botrys.KMedoids(3).fit):
        with pytest.raises(ValueError, match="NaN"):
            function(masked)


def test_missing_cells_in_lists_and_object_arrays():
    expected = botrys.pdist([[1, 2], [np.nan, 3], [4, 9]], "gower")
    for rows in (list(np.ma.masked_equal([[1.0, 2], [-9, 3], [4, 9]], -9)), np.array([[1, 2], [pd.NA, 3], [4, 9]])):
        np.testing.assert_array_equal(botrys.pdist(rows, "gower"), expected)


def test_an_ordered_arrow_dictionary_is_ordinal():
    levels = pa.DictionaryArray.from_arrays([0, 1, 2], ["low", "medium", "high"], ordered=True)
    assert botrys.pdist(pd.DataFrame({"v": pd.arrays.ArrowExtensionArray(levels)}), "gower").tolist() == [0.5, 1, 0.5]


def test_predict_matches_integer_column_labels():
    frame = pd.DataFrame(IRIS)
    fit = botrys.KMeans(3).fit(frame)
    np.testing.assert_array_equal(fit.predict(frame.iloc[:, ::-1]), fit.labels_)


def test_initial_centers_are_matched_by_name():
    frame = pd.DataFrame(IRIS, columns=list("abcd"))
    start = frame.iloc[[0, 60, 120]]
    expected = botrys.KMeans(3, init=start.to_numpy(), max_iter=1).fit(IRIS).cluster_centers_
    fit = botrys.KMeans(3, init=start[list("dcba")], max_iter=1).fit(frame)
    np.testing.assert_array_equal(fit.cluster_centers_, expected)
    with pytest.raises(ValueError, match="init has the columns"):
        botrys.KMeans(3, init=start.rename(columns={"a": "z"})).fit(frame)


@pytest.mark.parametrize(
    "convert", [np.array, list, pd.Series, lambda y: pd.Series(y, dtype="Int64"), np.ma.masked_invalid]
)
def test_the_silhouette_drops_rows_without_a_label(convert):
    is_labeled = np.arange(150) % 7 > 0
    labels = convert(np.where(is_labeled, SPECIES, np.nan))
    expected = metrics.silhouette_samples(IRIS[is_labeled], SPECIES[is_labeled])
    with pytest.warns(UserWarning, match="dropped 22 of 150"):
        widths = botrys.silhouette_samples(IRIS, labels)
        score = botrys.silhouette_score(distance.cdist(IRIS, IRIS), labels, metric="precomputed")
    np.testing.assert_allclose(widths[is_labeled], expected, atol=1e-6)
    assert np.isnan(widths[~is_labeled]).all()
    assert score == pytest.approx(expected.mean())


def test_suspicious_data_gets_a_warning():
    with pytest.warns(UserWarning, match="matrix of distances"):
        botrys.linkage(distance.cdist(IRIS, IRIS))
    frame = pd.DataFrame(IRIS, columns=list("abcd"))
    with pytest.warns(UserWarning, match="'b' holds over 99%"):
        botrys.KMeans(3).fit(frame * [1, 1000, 1, 1])
    with pytest.warns(UserWarning, match="identifier.*'customer_id'"):
        botrys.GaussianMixture(2).fit(frame.assign(customer_id=np.arange(150) * 3))
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        botrys.GaussianMixture(3, max_iter=1).fit(IRIS)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for estimator in (botrys.KMeans, botrys.KMedoids, botrys.GaussianMixture, botrys.AgglomerativeClustering):
            estimator(3).fit(frame)


def test_p_needs_minkowski():
    with pytest.raises(ValueError, match="p=3"):
        botrys.pdist(IRIS, "euclidean", p=3)


@pytest.mark.parametrize("estimator", [botrys.KMeans, botrys.MiniBatchKMeans, botrys.FuzzyCMeans, botrys.KMedoids])
def test_predict_follows_assigned_centers(estimator):
    fit = estimator(3).fit(IRIS)
    fit.cluster_centers_[:] = fit.cluster_centers_[::-1].copy()
    np.testing.assert_array_equal(fit.predict(IRIS), 2 - fit.labels_)
    fit.cluster_centers_ = IRIS[[0, 50, 100, 110]] + 0.013
    distances = distance.cdist(IRIS, fit.cluster_centers_)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(IRIS), distances.argmin(1))
    if hasattr(fit, "transform"):
        np.testing.assert_allclose(fit.transform(IRIS), distances)
        assert fit.score(IRIS) == pytest.approx(-(distances.min(1) ** 2).sum())


def test_predict_follows_reordered_medoids_of_a_frame():
    frame = pd.DataFrame({"x": [1.0, 2, 3, 20, 21, 22], "word": list("aaabbb")})
    fit = botrys.KMedoids(2, metric="gower").fit(frame)
    fit.cluster_centers_ = fit.cluster_centers_[::-1]
    np.testing.assert_array_equal(fit.predict(frame), 1 - fit.labels_)
    fit.cluster_centers_ = frame.iloc[[0, 5]]
    with pytest.raises(ValueError, match="only be reordered"):
        fit.predict(frame)


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
def test_a_mixture_follows_assigned_parameters(covariance_type):
    expected = mixture.GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(IRIS[::2])
    fit = botrys.GaussianMixture(3, covariance_type=covariance_type).fit(IRIS)
    fit.weights_, fit.means_, fit.covariances_ = expected.weights_, expected.means_, expected.covariances_
    np.testing.assert_allclose(fit.score_samples(IRIS), expected.score_samples(IRIS), atol=1e-8)


def test_a_signal_interrupts_a_long_host_step():
    # The handler runs only where the library polls for signals. Without a poll, the call returns normally.
    program = """
import signal, botrys, numpy as np
rows = np.random.default_rng(0).normal(size=(1600, 1500))
def interrupt(number, frame):
    raise KeyboardInterrupt
signal.signal(signal.SIGALRM, interrupt)
signal.setitimer(signal.ITIMER_REAL, 0.05)
try:
    botrys.aceclus(rows, device="cpu")
except KeyboardInterrupt:
    print(botrys.KMeans(1, device="cpu").fit(rows).n_features_in_)
"""
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=100).stdout == "1500\n"
    )


@requires_gpu
def test_gpu_arrays_in_managed_memory_and_assigned_gpu_centers():
    fit = botrys.KMeans(3, device="cuda").fit(IRIS)
    np.testing.assert_array_equal(botrys.KMeans(3).fit(OnGpu(IRIS, is_managed=True)).labels_, fit.labels_)
    fit.cluster_centers_ = OnGpu(fit.cluster_centers_[::-1].copy())
    np.testing.assert_array_equal(fit.predict(IRIS), 2 - fit.labels_)


@requires_gpu
def test_a_forked_worker_leaves_the_gpu_to_its_parent():
    expected = botrys.KMeans(3, device="cuda").fit(IRIS).labels_
    if (pid := os.fork()) == 0:
        is_correct = False
        try:
            with pytest.raises(RuntimeError, match="forked"):
                botrys.KMeans(3, device="cuda").fit(IRIS)
            is_correct = np.array_equal(botrys.KMeans(3).fit(IRIS).labels_, expected)
        finally:
            os._exit(0 if is_correct else 1)
    assert os.waitpid(pid, 0)[1] == 0


@requires_gpu
def test_the_current_gpu_is_restored():
    expected = botrys.KMeans(3, device="cuda").fit(IRIS).labels_
    runtime, ordinal = load_cuda_runtime(), ctypes.c_int()
    rows = OnGpu(IRIS)
    if runtime.cudaSetDevice(1) != 0:
        pytest.skip("it needs two GPUs")
    np.testing.assert_array_equal(botrys.KMeans(3).fit(rows).labels_, expected)
    runtime.cudaGetDevice(ctypes.byref(ordinal))
    runtime.cudaSetDevice(0)
    assert ordinal.value == 1
