"""Each test has an empty folder and peak cache."""

import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROOFLINE_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def root():
    return Path(__file__).resolve().parents[1]


@pytest.fixture(scope="module")
def build():
    return Path(os.environ["ROOFLINE_BUILD"])
