"""The benchmark's data. Where a public file is absent, made data of its shape stand in."""

import functools
import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, load_iris

#: Where Debian's dataset-fashion-mnist puts its files.
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
#: A folder with letter_train.csv, whose last column is the class.
STATLOG = Path(os.environ.get("STATLOG", "statlog"))


def blobs(rows, features, classes=4):
    """Overlapping Gaussian classes."""
    rng = np.random.default_rng(0)
    y = np.arange(rows) % classes
    centres = rng.normal(size=(classes, features)) * 3 / features**0.5
    return (centres[y] + rng.normal(size=(rows, features))).astype(np.float32), y


@functools.cache
def load(name):
    """X in float32, and integer labels."""
    X, y = {"iris": _iris, "digits": _digits, "letter": _letter, "fashion": _fashion}[name]()
    return np.ascontiguousarray(X, np.float32), np.unique(y, return_inverse=True)[1]


def _iris():
    return load_iris(return_X_y=True)


def _digits():
    return load_digits(return_X_y=True)


def _letter():
    if not (STATLOG / "letter_train.csv").exists():
        print("Letter is absent (set STATLOG), so made data of its shape stand in.")
        return blobs(15_000, 16, 26)
    table = pd.read_csv(STATLOG / "letter_train.csv")
    return table.iloc[:, :-1], table.iloc[:, -1]


def _fashion():
    if not FASHION.exists():
        print("Fashion-MNIST is absent (set FASHION_MNIST), so made data of its shape stand in.")
        return blobs(60_000, 784, 10)

    def read(name, header):
        return np.frombuffer(
            gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header
        )

    images = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    return images / np.float32(255), read("train-labels-idx1-ubyte.gz", 8)
