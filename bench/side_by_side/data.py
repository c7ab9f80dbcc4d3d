"""Seeded inputs, made once and kept as files."""

import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FASHION = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")


def generate_embeddings(random: np.random.Generator, row_count: int, column_count: int) -> NDArray[np.float32]:
    """5,000 topics, a random rotation and a common offset, as in sentence embeddings."""
    topic_weights = 1 / (20 + np.arange(5000))
    topics = random.choice(5000, row_count, p=topic_weights / topic_weights.sum())
    rows = random.standard_normal((row_count, column_count), np.float32)
    rows += 0.9 * random.standard_normal((5000, column_count), np.float32)[topics]
    rotation = np.linalg.qr(random.standard_normal((column_count, column_count)))[0]
    rows = rows @ (rotation * (8 + np.arange(column_count)[:, None]) ** -0.5).astype(np.float32)
    offset = random.standard_normal(column_count, np.float32)
    rows += 0.4 * np.linalg.norm(rows, axis=1).mean() * offset / np.linalg.norm(offset)
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


@dataclass(frozen=True)
class Data:
    """A matrix: `uniform`, `binary`, `blobs` (overlapping, `groups` of them), `clusters` (far apart), `duplicates`
    (`groups` distinct rows, which come first), `embedding` (unit rows with Zipf-weighted topics and a power-law
    spectrum), `fashion` (Fashion-MNIST) or `mixed` (uniform, but with five codes in half of the columns).
    """

    kind: str
    rows: int
    cols: int
    groups: int = 0
    dtype: str = "float32"

    def __str__(self) -> str:
        rows = f"{self.rows // 1_000_000}M" if self.rows % 1_000_000 == 0 else f"{self.rows / 1000:g}k"
        return f"{self.kind} {rows}x{self.cols}" + ("" if self.dtype == "float32" else f" {self.dtype}")

    def make(self) -> NDArray[np.floating]:
        random = np.random.default_rng([self.rows, self.cols])
        if self.kind == "fashion":
            pixels = np.frombuffer(gzip.decompress(FASHION.read_bytes()), np.uint8, offset=16)
            return pixels.reshape(-1, self.cols)[: self.rows].astype(self.dtype)
        if self.kind == "embedding":
            return generate_embeddings(random, self.rows, self.cols).astype(self.dtype, copy=False)
        if self.kind == "binary":
            return (random.random((self.rows, self.cols)) < 0.4).astype(self.dtype)
        if self.kind == "mixed":
            mixed = random.random((self.rows, self.cols))
            mixed[:, : self.cols // 2] //= 0.2
            return mixed.astype(self.dtype)
        if self.kind == "uniform":
            return random.random((self.rows, self.cols)).astype(self.dtype)
        if self.kind == "duplicates":
            copies = random.integers(self.groups, size=self.rows)
            copies[: self.groups] = range(self.groups)
            return random.random((self.groups, self.cols)).astype(self.dtype)[copies]
        # The centres of blobs scatter half as widely as the rows do around them.
        centres = (0.5 if self.kind == "blobs" else 5) * random.standard_normal(
            (self.groups, self.cols), dtype=np.float32
        )
        values = random.standard_normal((self.rows, self.cols), dtype=np.float32)
        values += centres[random.integers(self.groups, size=self.rows)]
        return values.astype(self.dtype, copy=False)

    def npy(self, folder: Path) -> Path:
        path = folder / f"{self.kind}-{self.rows}-{self.cols}-{self.groups}-{self.dtype}.npy"
        if not path.exists():
            np.save(folder / "partial.npy", self.make())
            (folder / "partial.npy").rename(path)
        return path

    def csv(self, folder: Path) -> Path:
        """With a header, and as many digits as the type holds."""
        path = self.npy(folder).with_suffix(".csv")
        if not path.exists():
            names = ",".join(f"v{c}" for c in range(self.cols))
            digits = "%.8g" if self.dtype == "float32" else "%.17g"
            np.savetxt(folder / "partial.csv", np.load(self.npy(folder)), digits, ",", header=names, comments="")
            (folder / "partial.csv").rename(path)
        return path

    def start(self, folder: Path, k: int) -> Path:
        """k rows drawn at random, as starting centres."""
        path = self.npy(folder).with_suffix(f".start{k}.npy")
        rows = np.random.default_rng(k).choice(
            self.groups if self.kind == "duplicates" else self.rows, k, replace=False
        )
        np.save(path, np.load(self.npy(folder), mmap_mode="r")[rows])
        return path

    def labels(self, folder: Path, k: int) -> Path:
        """k slices of the first column."""
        path = self.npy(folder).with_suffix(f".labels{k}.npy")
        np.save(path, np.load(self.npy(folder))[:, 0].argsort(kind="stable").argsort() * k // self.rows)
        return path
