"""Weights are downloaded once, whole, and only if they have their checksum."""

import hashlib

import pytest
import torch

import typedtensor as tt


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "home"))
    torch.save({"weight": torch.ones(2)}, file := tmp_path / "weights.pth")
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    return file.rename(tmp_path / f"weights-{digest[:8]}.pth").as_uri()


def test_the_cache_is_pytorchs_and_serves_the_second_call(url, tmp_path):
    assert tt.hub.get_dir() == torch.hub.get_dir()
    assert tt.hub.load_state_dict_from_url(url, check_hash=True)["weight"].tolist() == [1, 1]
    next(tmp_path.glob("*.pth")).unlink()
    assert tt.hub.load_state_dict_from_url(url)["weight"].tolist() == [1, 1]
    assert torch.hub.load_state_dict_from_url(url)["weight"].tolist() == [1, 1]


def test_a_wrong_checksum_leaves_nothing(url, tmp_path):
    folder = tmp_path / "cache"
    with pytest.raises(RuntimeError, match="SHA-256"):
        tt.hub.load_state_dict_from_url(url, folder, check_hash=True, file_name="w-0000.pth")
    assert not list(folder.iterdir())
