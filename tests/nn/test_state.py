"""Saving and loading a module's state: extra state, overrides, buffers and ties."""

import copy
import io

import numpy as np
import pytest
import torch

import typedtensor as tt
from typedtensor import nn


class Counter(nn.Module):
    def __init__(self, *seen):
        self.seen = list(seen)
        self.scale = nn.Parameter(tt.full((1,), float(len(seen))))

    def get_extra_state(self):
        return {"seen": self.seen}

    def set_extra_state(self, state):
        self.seen[:] = state["seen"]


def values(model):
    return {key: getattr(v, "tolist", lambda v=v: v)() for key, v in model.state_dict().items()}


def through_a_file(state):
    file = io.BytesIO()
    tt.save(state, file)
    return tt.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("carry", [dict, copy.deepcopy, through_a_file])
def test_extra_state_makes_the_round_trip(carry):
    old, new = nn.Sequential(Counter(1, "a")), nn.Sequential(Counter())
    assert list(old.state_dict()) == ["0.scale", "0._extra_state"]
    assert new.load_state_dict(carry(old.state_dict())) == ([], [])
    assert new[0].seen == [1, "a"]


def test_extra_state_survives_resuming_averaging_and_copying(tmp_path):
    old, new = Counter(7), Counter()
    tt.save_training(tmp_path / "run", old, ema=tt.optim.Ema(old))
    ema = tt.optim.Ema(new)
    tt.load_training(tmp_path / "run", new, ema=ema)
    with ema.averaged():
        assert values(new) == {"scale": [1], "_extra_state": {"seen": [7]}}
    assert copy.deepcopy(new).seen == nn.converted(new, tt.float64).seen == [7]


def test_extra_state_arrives_as_it_was_given():
    model = nn.Module()
    model.set_extra_state = (received := []).append
    model.load_state_dict({"_extra_state": (array := np.ones(2))})
    assert received[0] is array


def test_extra_state_is_a_key_like_any_other():
    assert Counter().load_state_dict({}, strict=False).missing_keys == ["scale", "_extra_state"]
    with pytest.raises(RuntimeError, match="unexpected keys: _extra_state"):
        nn.ReLU().load_state_dict({"_extra_state": 1})


def migrating(library):
    """A model whose child saves more than it holds, and reads an older form of its state."""

    class Scaled(library.nn.Linear):
        _version = 2

        def state_dict(self, destination=None, prefix="", keep_vars=False):
            state = super().state_dict(destination=destination, prefix=prefix, keep_vars=keep_vars)
            state[prefix + "note"] = library.ones(1)
            return state

        def _save_to_state_dict(self, destination, prefix, keep_vars):
            super()._save_to_state_dict(destination, prefix, keep_vars)
            destination[prefix + "w"] = destination.pop(prefix + "weight")

        def _load_from_state_dict(self, state, prefix, metadata, *rest):
            del state[prefix + "note"]
            factor = 10 if metadata.get("version", 1) < 2 else 1
            state[prefix + "weight"] = state.pop(prefix + "w") * factor
            super()._load_from_state_dict(state, prefix, metadata, *rest)
            self.loaded = self.weight.item()

    model = library.nn.Sequential(Scaled(1, 1, bias=False), library.nn.Linear(1, 1, bias=False))
    for each in model.parameters():
        library.nn.init.constant_(each, 3)
    return model


@pytest.mark.parametrize(("carry", "loaded"), [(copy.deepcopy, 3), (dict, 30)])
def test_a_childs_own_saving_and_loading_are_pytorchs(carry, loaded):
    ours, theirs = migrating(tt), migrating(torch)
    for model in ours, theirs:
        state = carry(model.state_dict())
        assert model.load_state_dict(state) == ([], [])
        assert (model[0].loaded, list(state)) == (loaded, ["0.w", "0.note", "1.weight"])
    assert values(ours) == values(theirs)


def test_versions_survive_both_kinds_of_file_and_resuming(tmp_path):
    torch.save(migrating(torch).state_dict(), tmp_path / "theirs")
    tt.save(migrating(tt).state_dict(), tmp_path / "ours")
    tt.save_training(tmp_path / "run", migrating(tt))
    models = [migrating(tt) for _ in range(3)]
    models[0].load_state_dict(tt.load(tmp_path / "theirs"))
    models[1].load_state_dict(tt.load(tmp_path / "ours"))
    tt.load_training(tmp_path / "run", models[2])
    assert [model[0].loaded for model in models] == [3, 3, 3]


def test_a_parent_may_rename_its_childs_keys():
    class Renaming(nn.Sequential):
        def _load_from_state_dict(self, state, prefix, *rest):
            state[prefix + "0.weight"] = state.pop(prefix + "old")
            super()._load_from_state_dict(state, prefix, *rest)

    model = nn.Sequential(Renaming(nn.Linear(1, 1, bias=False)))
    model.load_state_dict({"0.old": torch.full((1, 1), 4.0)})
    assert values(model) == {"0.0.weight": [[4]]}


@pytest.mark.parametrize(
    ("spoilt", "error"), [({"stray": 1}, RuntimeError), ({"1._extra_state": {}}, KeyError)]
)
def test_a_failed_load_through_overrides_changes_nothing(spoilt, error):
    model = nn.Sequential(Counter(1), Counter(2))
    before = copy.deepcopy(values(model))
    with pytest.raises(error):
        model.load_state_dict(nn.Sequential(Counter(3, 4), Counter()).state_dict() | spoilt)
    assert values(model) == before


def test_state_dict_takes_pytorchs_arguments():
    layer, destination = nn.Linear(1, 1, bias=False), {"step": 1}
    assert layer.state_dict(destination, "net.", True) is destination
    assert list(destination) == ["step", "net.weight"]
    assert destination["net.weight"] is layer.weight


def test_state_and_moves_ignore_what_a_subclass_lists(device):
    class Hiding(nn.Linear):
        def named_parameters(self, *args, **kwargs):
            return iter(())

    layer = Hiding(1, 1).to(device)
    assert list(layer.state_dict()) == ["weight", "bias"]
    assert layer.weight.device.type == tt.device(device).type


@pytest.mark.parametrize("persistent", [True, False])
def test_a_tensor_assigned_to_a_buffer_is_the_buffer(persistent):
    cell, w = nn.Module(), tt.ones(1, requires_grad=True)
    cell.state = nn.Buffer(tt.zeros(1), persistent=persistent)
    cell.state = None
    cell.state = state = w * 1
    state *= 2
    cell.state.sum().backward()
    assert cell.state is cell.get_buffer("state") is next(cell.buffers()) is state
    assert (w.grad.item(), list(cell.state_dict())) == (2, ["state"] * persistent)
    assert nn.converted(cell, tt.float64).state.dtype is tt.float64
    with pytest.raises(TypeError, match="is a Buffer"):
        cell.state = 0
    del cell.state
    cell.state = state
    assert not list(cell.buffers())


def test_moving_a_buffer_keeps_its_history_and_spares_its_giver(device):
    w = tt.ones(1, requires_grad=True)
    loss = nn.BCEWithLogitsLoss(pos_weight=(given := w * 2)).to(device)
    loss.pos_weight.sum().backward()
    assert (given.device.type, loss.pos_weight.device.type) == ("cpu", tt.device(device).type)
    assert w.grad.item() == 2


def test_a_buffer_is_a_new_leaf_that_requires_grad_as_its_data_does():
    buffer = nn.Buffer(tt.ones(1, requires_grad=True) * 2)
    assert (buffer.requires_grad, buffer.is_leaf) == (True, True)
    assert not nn.Buffer(tt.ones(1)).requires_grad


def test_a_buffer_that_a_layer_was_built_without_can_be_given_later():
    loss, norm = nn.CrossEntropyLoss(), nn.BatchNorm1d(2, affine=False, track_running_stats=False)
    loss.weight = norm.running_mean = tt.ones(2)
    assert list(nn.Sequential(loss, norm).state_dict()) == ["0.weight", "1.running_mean"]
    with pytest.raises(TypeError, match="weight is a Buffer, so it cannot be assigned a list"):
        nn.NLLLoss([1.0, 2.0])


def tied(tie=lambda weight: weight):
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False))
    model[1].weight = tie(model[0].weight)
    return model


def test_of_two_values_for_a_tied_weight_the_models_last_wins():
    model = tied()
    model.load_state_dict({"1.weight": tt.ones(2, 2), "0.weight": tt.zeros(2, 2)})
    assert model[0].weight.sum().item() == 4


@pytest.mark.parametrize("tie", [lambda w: w, nn.Parameter, lambda w: nn.Parameter(w.t())])
@pytest.mark.parametrize(("given", "absent"), [("0.weight", "1.weight"), ("1.weight", "0.weight")])
def test_one_name_of_a_tie_is_enough(tie, given, absent):
    model, state = tied(tie), {given: tt.ones(2, 2)}
    assert model.load_state_dict(state) == ([], [])
    assert model.get_parameter(absent).sum().item() == 4
    assert model.load_state_dict(state, strict=False) == ([absent], [])
    with pytest.raises(RuntimeError, match=r"missing keys: 0\.weight, 1\.weight"):
        model.load_state_dict({})


def test_a_part_of_a_weight_does_not_stand_for_the_whole():
    model = tied(lambda weight: nn.Parameter(weight[:, :1]))
    model.load_state_dict({"0.weight": tt.ones(2, 2)})
    with pytest.raises(RuntimeError, match=r"missing keys: 0\.weight"):
        model.load_state_dict({"1.weight": tt.ones(2, 1)})
