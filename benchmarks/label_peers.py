"""Omikuji and napkinXC with their defaults, on features in files."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from scipy import sparse


def omikuji_top_5(folder: Path, cores: int) -> tuple[float, float, list[list[int]]]:
    """Its fit reads a text file, which is its only way in. Threads share the test rows."""
    from concurrent.futures import ThreadPoolExecutor

    import omikuji

    began = time.perf_counter()
    model = omikuji.Model.train_on_data(str(folder / "train.txt"), n_threads=cores)
    fit_seconds = time.perf_counter() - began
    model.save(str(folder / "model"))
    model.init_prediction_thread_pool(cores)
    rows = [
        list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in _test(folder)
    ]
    began = time.perf_counter()
    with ThreadPoolExecutor(cores) as pool:
        best = list(pool.map(lambda row: model.predict(row, top_k=5), rows))
    return fit_seconds, time.perf_counter() - began, [[k for k, _ in row] for row in best]


def napkinxc_top_5(folder: Path, cores: int) -> tuple[float, float, list[list[int]]]:
    from napkinxc.models import PLT

    features, labels = (sparse.load_npz(folder / f"{name}.npz") for name in ("train", "labels"))
    model, test = PLT(str(folder / "model"), threads=cores), _test(folder)
    began = time.perf_counter()
    model.fit(features, labels)
    fit_seconds = time.perf_counter() - began
    model.predict(test[:10], top_k=5)  # loads it
    began = time.perf_counter()
    best = model.predict(test, top_k=5)
    return fit_seconds, time.perf_counter() - began, best


def _test(folder: Path) -> sparse.csr_matrix:
    return sparse.load_npz(folder / "test.npz")


if __name__ == "__main__":
    peer, folder = (
        {"Omikuji": omikuji_top_5, "napkinXC": napkinxc_top_5}[sys.argv[1]],
        Path(sys.argv[2]),
    )
    fit_seconds, predict_seconds, best = peer(folder, int(sys.argv[3]))
    np.save(folder / "best.npy", [[*row, -1, -1, -1, -1, -1][:5] for row in best])
    (folder / "seconds.json").write_text(json.dumps([fit_seconds, predict_seconds]))
