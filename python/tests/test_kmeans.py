"""k-means on embeddings: element types, cosine, mini-batches and GPU arrays."""

import pickle
import tracemalloc

import botrys
import ml_dtypes
import numpy as np
import pytest
from gpu_arrays import OnGpu, download_array, requires_gpu
from scipy.spatial import distance
from sklearn import cluster, datasets, metrics, preprocessing

ROWS, GROUPS = datasets.make_blobs(600, 20, centers=12, center_box=(20, 100), cluster_std=3, random_state=1)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int8, np.uint8])
def test_compact_arrays_are_read_in_place(dtype):
    rows = np.tile(ROWS.astype(dtype), (100, 1))
    tracemalloc.start()
    fit = botrys.KMeans(12, device="cpu").fit(rows)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < rows.nbytes / 4
    expected = botrys.KMeans(12, device="cpu").fit(rows.astype(np.float32))
    np.testing.assert_array_equal(fit.cluster_centers_, expected.cluster_centers_)
    np.testing.assert_array_equal(fit.predict(rows[::-2]), expected.labels_[::-2])


def test_cosine_clusters_directions():
    scaled = ROWS * np.random.default_rng(0).uniform(0.01, 100, (len(ROWS), 1))
    fit = botrys.KMeans(12, metric="cosine").fit(scaled)
    assert metrics.adjusted_rand_score(GROUPS, fit.labels_) == 1
    expected = distance.cdist(preprocessing.normalize(ROWS), fit.cluster_centers_)
    np.testing.assert_allclose(np.linalg.norm(fit.cluster_centers_, axis=1), 1)
    np.testing.assert_allclose(fit.transform(scaled), expected)
    np.testing.assert_array_equal(fit.predict(ROWS), expected.argmin(1))
    assert -fit.score(scaled) == fit.inertia_ == pytest.approx((expected.min(1) ** 2).sum())


def test_minibatch_reaches_the_inertia_of_scikit_learn():
    fit = botrys.MiniBatchKMeans(12, init="random", n_init=1).fit(ROWS)
    assert fit.inertia_ <= cluster.MiniBatchKMeans(12, n_init=3, random_state=0).fit(ROWS).inertia_
    np.testing.assert_array_equal(fit.labels_, distance.cdist(ROWS, fit.cluster_centers_).argmin(1))


def test_partial_fit_finds_the_groups_and_survives_pickling():
    estimator, restored = botrys.MiniBatchKMeans(12, init="random"), botrys.MiniBatchKMeans(12, init="random")
    for batch in np.split(np.tile(ROWS, (10, 1)), 60):
        estimator.partial_fit(batch)
        restored = pickle.loads(pickle.dumps(restored)).partial_fit(batch)
    np.testing.assert_array_equal(estimator.cluster_centers_, restored.cluster_centers_)
    assert estimator.n_steps_ == 60
    assert metrics.adjusted_rand_score(GROUPS, estimator.predict(ROWS)) == 1


def test_partial_fit_continues_a_fit():
    fit = botrys.MiniBatchKMeans(12).fit(ROWS)
    centers, label = fit.cluster_centers_, fit.labels_[0]
    shifts = np.linalg.norm(fit.partial_fit(ROWS[:1]).cluster_centers_ - centers, axis=1)
    assert shifts[label] == pytest.approx(np.linalg.norm(ROWS[0] - centers[label]) / 51, rel=0.02)
    assert np.count_nonzero(shifts) == 1


@pytest.mark.parametrize("name", ["metric", "output_type", "init"])
def test_invalid_parameters_are_named(name):
    with pytest.raises(ValueError, match=f"{name} must be .* got 'other'"):
        botrys.KMeans(2, **{name: "other"}).fit(ROWS)


@requires_gpu
@pytest.mark.parametrize(("dtype", "metric"), [(np.float16, "cosine"), (np.uint8, "euclidean")])
def test_gpu_arrays_give_gpu_arrays(dtype, metric):
    rows = ROWS[:200].astype(dtype)
    expected = botrys.KMeans(4, n_init=1, metric=metric, device="cuda").fit(rows)
    fit = botrys.KMeans(4, n_init=1, metric=metric, output_type="input").fit(OnGpu(rows))
    np.testing.assert_array_equal(download_array(fit.labels_, np.int32), expected.labels_)
    np.testing.assert_array_equal(download_array(fit.cluster_centers_, np.float64), expected.cluster_centers_)
    np.testing.assert_array_equal(download_array(fit.predict(OnGpu(rows)), np.int32), expected.labels_)
    np.testing.assert_allclose(download_array(fit.transform(OnGpu(rows)), np.float64), expected.transform(rows))
    assert fit.score(OnGpu(rows)) == -expected.inertia_
    assert isinstance(fit.predict(rows), np.ndarray)
