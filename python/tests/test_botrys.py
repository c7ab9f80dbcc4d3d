"""The installed package, against scikit-learn and SciPy."""

import json
import os
import pickle
import signal
import subprocess
import threading
import tracemalloc

import botrys
import numpy as np
import pandas as pd
import pytest
from gpu_arrays import OnGpu, requires_gpu
from scipy.cluster import hierarchy
from scipy.spatial import distance
from sklearn import cluster, datasets, metrics, mixture
from sklearn.utils.estimator_checks import check_estimator

IRIS = datasets.load_iris().data
BLOBS = datasets.make_blobs(300, 4, centers=3, cluster_std=2, random_state=1)[0]


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "cm": [100, 110, np.nan, 300, 310, 320],
            "kind": ["cat", "cat", "cat", "dog", None, "dog"],
            "size": pd.Categorical(["S", "M", "S", "L", "L", "M"], ["S", "M", "L"], ordered=True),
        }
    )


@pytest.mark.parametrize(
    "name", ["KMeans", "MiniBatchKMeans", "KMedoids", "GaussianMixture", "AgglomerativeClustering", "FuzzyCMeans"]
)
def test_check_estimator(name):
    # scikit-learn's own KMeans is excused too: the check shuffles the rows, which changes the random starts.
    excused = {"check_sample_weight_equivalence_on_dense_data": "random starts"} if "KMeans" in name else None
    check_estimator(getattr(botrys, name)(), expected_failed_checks=excused, on_skip=None)


def test_too_few_distinct_rows_leave_clusters_empty():
    with pytest.warns(UserWarning, match="2 distinct rows"):
        fit = botrys.KMeans(3).fit([[0], [0], [1], [1]])
    assert fit.labels_.tolist() == [0, 0, 1, 1] and fit.cluster_centers_.shape == (3, 1)


def test_frames_and_missing_cells_give_no_silent_surprise():
    plain = pd.DataFrame(BLOBS[:9, :2], columns=["a", "b"])
    np.testing.assert_allclose(botrys.cdist(plain, plain[["b", "a"]]), botrys.cdist(plain, plain))
    np.testing.assert_allclose(botrys.pdist(plain.astype(object), "gower"), botrys.pdist(plain, "gower"))
    for function in (botrys.pdist, botrys.linkage):
        with pytest.raises(ValueError, match="NaN"):
            function([[0, np.nan], [3, 4], [1, 1]])


def test_kmeans_is_lloyds():
    options = {"n_clusters": 3, "init": BLOBS[:3], "n_init": 1, "tol": 0}
    weights = np.arange(300) % 4
    ours, theirs = (kind(**options).fit(BLOBS, sample_weight=weights) for kind in (botrys.KMeans, cluster.KMeans))
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.transform(BLOBS), theirs.transform(BLOBS))
    assert (ours.inertia_, ours.score(BLOBS)) == pytest.approx((theirs.inertia_, theirs.score(BLOBS)))


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_a_mixture_has_scikit_learns_attributes(kind):
    options = {"n_components": 3, "covariance_type": kind, "tol": 1e-12, "reg_covar": 0.1}
    ours = botrys.GaussianMixture(**options).fit(BLOBS)
    theirs = mixture.GaussianMixture(
        **options, means_init=ours.means_, weights_init=ours.weights_, precisions_init=ours.precisions_
    ).fit(BLOBS)
    for name in ("weights_", "means_", "covariances_", "precisions_cholesky_", "lower_bound_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5)
    for name in ("predict_proba", "score_samples", "bic", "aic"):
        np.testing.assert_allclose(getattr(ours, name)(BLOBS), getattr(theirs, name)(BLOBS), atol=1e-4)


def test_trees_and_distances_are_scipys():
    for method in ("single", "average", "ward", "centroid"):
        np.testing.assert_allclose(botrys.linkage(BLOBS, method), hierarchy.linkage(BLOBS, method))
    for condensed in (distance.pdist(BLOBS), [2.5]):
        np.testing.assert_allclose(botrys.linkage(condensed, "complete"), hierarchy.linkage(condensed, "complete"))
    np.testing.assert_allclose(
        botrys.pdist(BLOBS[::-2, ::2], "minkowski", p=3), distance.pdist(BLOBS[::-2, ::2], "minkowski", p=3)
    )
    np.testing.assert_allclose(
        botrys.cdist(BLOBS[:7], BLOBS.astype("f4"), "cityblock"),
        distance.cdist(BLOBS[:7], BLOBS, "cityblock"),
        atol=1e-5,
    )
    ours, theirs = (
        kind(None, distance_threshold=20).fit(BLOBS)
        for kind in (botrys.AgglomerativeClustering, cluster.AgglomerativeClustering)
    )
    assert metrics.adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    np.testing.assert_array_equal(ours.children_, theirs.children_)


def test_the_other_functions():
    words = np.array(["c", "a", "b"])[np.arange(150) // 50]
    np.testing.assert_allclose(
        botrys.silhouette_samples(IRIS, words), metrics.silhouette_samples(IRIS, words), atol=1e-7
    )
    assert botrys.silhouette_score(
        distance.squareform(distance.pdist(IRIS)), words, metric="precomputed"
    ) == pytest.approx(0.503477, abs=1e-6)
    np.testing.assert_allclose(botrys.standardize(IRIS), (IRIS - IRIS.mean(0)) / IRIS.std(0, ddof=1))
    found = botrys.aceclus(IRIS)
    np.testing.assert_allclose(found.scores, (IRIS - found.means) @ found.coefficients, atol=1e-12)
    np.testing.assert_allclose(
        found.coefficients.T @ np.cov(IRIS.T) @ found.coefficients, np.diag(1 + found.eigenvalues), atol=1e-8
    )


def test_pam_has_the_medoids_of_r():
    assert sorted(botrys.KMedoids(3, method="pam").fit(IRIS).medoid_indices_) == [7, 78, 112]
    square = distance.squareform(distance.pdist(IRIS))
    fit = botrys.KMedoids(3, metric="precomputed").fit(square)
    np.testing.assert_array_equal(fit.predict(square), fit.labels_)


def test_mixed_frames(frame):
    assert botrys.pdist(frame, "gower")[:2] == pytest.approx([(10 / 220 + 0 + 1 / 2) / 3, 0])
    assert botrys.cdist(frame[:1], frame[1:], "gower")[0] == pytest.approx(botrys.pdist(frame, "gower")[:5])
    fit = pickle.loads(pickle.dumps(botrys.KMedoids(2, metric="gower").fit(frame)))
    assert list(fit.predict(frame)) == list(fit.labels_) == [0, 0, 0, 1, 1, 1]
    with pytest.warns(UserWarning, match="unseen category"):
        assert list(fit.predict(pd.DataFrame({"cm": [305], "kind": ["fox"], "size": ["L"]}))) == [1]
    assert botrys.standardize(frame, "range")["cm"].iloc[-1] == 1
    twice = botrys.standardize(pd.DataFrame([[1, 30], [3, 10]], columns=["a", "a"]), "range")
    assert list(twice.columns) == ["a", "a"] and twice.to_numpy().tolist() == [[0, 1], [1, 0]]
    with pytest.raises(ValueError, match="gower"):
        botrys.KMeans(2).fit(frame)
    with pytest.raises(ValueError, match="gower"):
        botrys.pdist(frame)


def test_the_command_line_agrees(tmp_path):
    table = pd.DataFrame(IRIS, columns=list("abcd"))
    table[list("dcba")].to_csv(tmp_path / "new.csv", index=False)
    fit = botrys.KMeans(3).fit(table)
    fit.save_model(tmp_path / "m.json")
    summary = json.loads(subprocess.check_output(["botrys", "predict", "m.json", "new.csv", "--json"], cwd=tmp_path))
    assert summary["sizes"] == np.bincount(fit.labels_).tolist()


def test_an_array_is_not_copied():
    x = np.random.default_rng(0).random((50_000, 20), np.float32)
    x.flags.writeable = False
    tracemalloc.start()
    botrys.KMeans(2, max_iter=1).fit(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_another_thread_can_interrupt_a_fit():
    """The timer can only fire if the GIL is free, and the fit would take hours."""
    x = np.random.default_rng(0).random((20_000, 8))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell starts a background job with it ignored.
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        botrys.KMeans(50, n_init=1_000_000).fit(x)
    assert botrys.KMeans(2).fit(x).n_iter_ > 0


@requires_gpu
def test_gpu_arrays():
    expected = botrys.KMeans(3, n_init=1, device="cuda").fit(BLOBS)
    fit = botrys.KMeans(3, n_init=1).fit(OnGpu(BLOBS))
    np.testing.assert_array_equal(fit.cluster_centers_, expected.cluster_centers_)
    np.testing.assert_array_equal(fit.predict(OnGpu(BLOBS)), expected.labels_)
    np.testing.assert_allclose(botrys.pdist(OnGpu(np.asfortranarray(BLOBS))), distance.pdist(BLOBS))
    with pytest.raises(ValueError, match="NaN"):
        botrys.pdist(OnGpu(np.array([[0, np.nan], [3, 4.0]])))
