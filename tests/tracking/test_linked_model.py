import os
from pathlib import Path

import textclf


def stored_arrays():
    return list(Path("mlruns").rglob("arrays-*.npz"))


def test_the_default_store_holds_a_models_bytes_once():
    textclf.train(model="mnb")
    first, second = stored_arrays()
    assert first.samefile(second)


def test_a_disk_without_hard_links_gets_a_copy(monkeypatch):
    def refuse(*paths, **options):
        raise OSError("not supported")

    monkeypatch.setattr(os, "link", refuse)
    result = textclf.train(model="mnb")
    first, second = stored_arrays()
    assert not first.samefile(second) and first.read_bytes() == second.read_bytes()
    assert textclf.load(f"runs:/{result.run_id}/model").classes == result.model.classes
