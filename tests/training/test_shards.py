import json

import pytest
import torch

import typedtensor as tt


@pytest.fixture
def index(tmp_path):
    """Writes an index beside two shards, in a folder that has a third file outside it."""
    folder = tmp_path / "model"
    folder.mkdir()
    tt.save({"a": tt.ones(2), "c": tt.ones(1, dtype=tt.bfloat16)}, folder / "1.safetensors")
    torch.save({"b": torch.arange(3)}, folder / "2.bin")
    tt.save({"b": tt.ones(1)}, tmp_path / "outside.safetensors")

    def write(weight_map):
        path = folder / "model.safetensors.index.json"
        path.write_text(json.dumps({"metadata": {}, "weight_map": weight_map}, indent=2))
        return path

    return write


def test_shards_load_as_one_dict_in_the_order_of_the_index(index, device):
    path = index({"c": "1.safetensors", "b": "2.bin", "a": "./1.safetensors"})
    loaded = tt.load(path, map_location=device)
    assert [(name, each.tolist()) for name, each in loaded.items()] == [
        ("c", [1]),
        ("b", [0, 1, 2]),
        ("a", [1, 1]),
    ]
    assert {each.device.type for each in loaded.values()} == {tt.device(device).type}


def test_a_tensor_that_the_index_leaves_out_is_not_lost(index):
    assert list(tt.load(index({"c": "1.safetensors"}))) == ["c", "a"]


def test_links_are_followed_as_in_a_hubs_cache(index, tmp_path):
    path = index({"b": "linked.safetensors"})
    path.symlink_to(path.rename(tmp_path / "blob"))
    path.with_name("linked.safetensors").symlink_to(tmp_path / "outside.safetensors")
    assert tt.load(path)["b"].tolist() == [1]


@pytest.mark.parametrize(
    ("shard", "message"),
    [
        ("../outside.safetensors", "outside its folder"),
        ("sub/../../outside.safetensors", "outside its folder"),
        ("{tmp_path}/outside.safetensors", "outside its folder"),
        ("..\\outside.safetensors", "outside its folder"),
        ("C:outside.safetensors", "outside its folder"),
        ("3.safetensors", r"shard .*3\.safetensors is missing"),
        ("", "is missing"),
        ("1.safetensors", r"puts 'b' in 1\.safetensors, which lacks it"),
        ("model.safetensors.index.json", "of its shard .* neither safetensors"),
    ],
)
def test_bad_shards_are_refused(index, tmp_path, shard, message):
    with pytest.raises(ValueError, match=rf"index\.json: .*{message}"):
        tt.load(index({"b": shard.format(tmp_path=tmp_path)}))


def test_other_json_and_an_index_with_no_folder_are_refused(index):
    with pytest.raises(ValueError, match="no index of shards"):
        tt.load(index({"b": 2}))
    with index({"b": "2.bin"}).open("rb") as file, pytest.raises(ValueError, match="by its path"):
        tt.load(file)
