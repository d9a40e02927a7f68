"""Registering members by name, PyTorch's private dicts of them, and the containers."""

import copy
import pickle
from collections import OrderedDict

import pytest
import torch

import typedtensor as tt
from tests.support.both import assert_same_in_both, filled, waves
from typedtensor import nn


def model_in(library):
    model = library.nn.Module()
    model.register_buffer("later", None)
    model.register_parameter("absent", None)
    model.register_module("gap", None)
    model.register_buffer("kept", library.ones(2))
    model.register_buffer("scratch", library.zeros(2), persistent=False)
    model.register_parameter("scale", library.nn.Parameter(library.ones(2)))
    model.add_module("body", library.nn.Sequential(filled(library, library.nn.Linear(2, 2))))
    return model


def members_of(model):
    return [
        model.state_dict(),
        dict(model.named_parameters()),
        dict(model.named_buffers()),
        dict(model.named_modules()),
        model._parameters,
        model._buffers,
        model._modules,
        set(model._non_persistent_buffers_set),
    ]


CHANGES = [
    "pass",
    "m.later, m.absent, m.gap = x, Parameter(x), ReLU()",
    "m.kept = m.scratch = m.scale = m.body = None",
    "m.scratch = None; m.scratch = x",
    "m.kept = Parameter(x); m.scratch = ReLU()",
    "m.kept, m.scratch = Buffer(x, persistent=False), Buffer(x + 1)",
    "m.register_buffer('kept', m.kept, persistent=False); m.register_buffer('scratch', x)",
    "m.register_buffer('frozen', Parameter(x)); m.cpu()",
    "m.loss = BCEWithLogitsLoss(Parameter(x), pos_weight=Parameter(x + 1))",
    "m.loss = NLLLoss(x); m.loss.weight = Parameter(x)",
    "del m.kept, m.absent, m.gap; m.kept, m.absent, m.gap = x, None, None",
    "m._modules['body'] = ReLU(); m._modules['new'] = Tanh(); del m._modules['gap']",
    "m._modules = OrderedDict(reversed(m._modules.items()))",
    "m._buffers['scratch'] = x; m._buffers.pop('kept'); m._buffers['new'] = x",
    "m._parameters['scale'] = m.scale * 2; m.cpu()",
    "m._parameters['scale'] = x; m.scale = Parameter(x); m._parameters.pop('absent')",
    "m.set_submodule('body.0', ReLU(), strict=True); m.set_submodule('body.new', Tanh())",
    "m.load_state_dict({k: v + 1 for k, v in m.state_dict().items()}, assign=True)",
]


@pytest.mark.parametrize("change", CHANGES)
def test_members_are_pytorchs(change):
    def program(library):
        model = model_in(library)
        names = {"m": model, "x": waves(library, 2), "OrderedDict": OrderedDict}
        exec(change, vars(library.nn) | names)
        return members_of(model)

    assert_same_in_both(program)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        ("m.register_buffer('a.b', x)", KeyError, "no dots"),
        ("m.register_buffer('', x)", KeyError, "no dots"),
        ("m.register_buffer(1, x)", TypeError, "must be a string"),
        ("m.register_buffer('scale', x)", KeyError, "already has an attribute 'scale'"),
        ("m.register_buffer('training', x)", KeyError, "already has an attribute"),
        ("m.register_buffer('a', [1])", TypeError, "cannot be assigned a list"),
        ("m.register_parameter('a', x)", TypeError, "wrap it in nn.Parameter"),
        ("m.register_parameter('kept', Parameter(x))", KeyError, "already has an attribute"),
        ("m.add_module('a', x)", TypeError, "cannot be assigned a Tensor"),
        ("m.later = 1", TypeError, "later is a Buffer"),
        ("m.set_submodule('body.1', ReLU(), strict=True)", AttributeError, "no module named"),
        ("m.set_submodule('scale', ReLU())", AttributeError, "no module named 'scale'"),
        ("m.set_submodule('', ReLU())", ValueError, "an empty one"),
    ],
)
def test_what_pytorch_refuses_is_refused_and_changes_nothing(mistake, error, message):
    models = [model_in(library) for library in (tt, torch)]
    for library, model, match in zip((tt, torch), models, (message, None), strict=True):
        with pytest.raises(error, match=match):
            exec(mistake, vars(library.nn) | {"m": model, "x": library.ones(2)})
    assert_same_in_both(lambda library: members_of(models[library is torch]))


def test_a_registered_buffer_is_that_very_tensor_until_it_moves(device):
    model, given = nn.Module(), tt.ones(2, requires_grad=True) * 2
    model.register_buffer("state", given, persistent=False)
    assert model.state is model.get_buffer("state") is given
    assert model.to(device).state.device.type == tt.device(device).type
    assert (given.device.type, model.state_dict(), model.state.is_leaf) == ("cpu", {}, False)


@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_has_members_of_its_own(twin):
    model = model_in(tt)
    other = twin(model)
    other.register_buffer("scratch", tt.ones(1))
    other.later = tt.ones(1)
    assert list(other.state_dict())[:4] == ["scale", "later", "kept", "scratch"]
    assert list(model.state_dict())[:3] == ["scale", "kept", "body.0.weight"]


def test_an_override_may_register_by_assigning():
    class Shimmed(nn.Module):
        def register_buffer(self, name, tensor, persistent=True):
            setattr(self, name, nn.Buffer(tensor, persistent=persistent))

        def register_parameter(self, name, param):
            setattr(self, name, param)

    model = Shimmed()
    model.register_buffer("kept", tt.ones(1))
    model.register_buffer("scratch", tt.ones(1), persistent=False)
    model.scale, model.scratch = nn.Parameter(tt.ones(1)), tt.zeros(1)
    assert (list(model.state_dict()), model.scratch.item()) == (["scale", "kept"], 0)


def test_assigning_a_state_dict_takes_its_memory_or_changes_nothing():
    layer, state = nn.Linear(1, 1), {"weight": tt.ones(1, 1), "bias": tt.ones(1)}
    layer.bias.requires_grad_(False)
    weight = layer.weight
    with pytest.raises(RuntimeError, match="bias is Float64, but the module's is Float32"):
        layer.load_state_dict(state | {"bias": state["bias"].double()}, assign=True)
    assert layer.weight is weight
    layer.load_state_dict(state, assign=True)
    assert layer.weight.data_ptr() == state["weight"].data_ptr()
    assert [each.requires_grad for each in layer.parameters()] == [True, False]
    layer.again = layer.weight  # assigning one name of a tie would leave the other stale
    with pytest.raises(RuntimeError, match="missing keys: again"):
        layer.load_state_dict(state, assign=True)


def test_to_lays_out_and_to_empty_moves(device):
    conv = nn.Conv2d(2, 3, 2)
    weight, values = conv.weight, conv.weight.tolist()
    conv.to(device, memory_format=tt.channels_last)
    assert (weight.stride(), weight.tolist()) == ((8, 1, 4, 2), values)
    assert conv.to_empty(device="cpu").weight is weight
    assert (weight.device.type, weight.shape, weight.requires_grad) == ("cpu", (3, 2, 2, 2), True)


@pytest.mark.parametrize(
    "program",
    [
        "m = Sequential(a, b) + Sequential(c)",
        "m = 2 * Sequential(a, b) * 2",
        "m = Sequential(a, b); m *= 3; m += Sequential(c)",
        "m = Sequential(a, b, c); r = list(m.pop(slice(2)))",
        "m = Sequential(OrderedDict(first=a, second=b)); m = Sequential(OrderedDict(m._modules))",
        "m = ModuleList([a, None, b]); r = len(m), m[1], list(m[1:])",
        "m = ModuleList([None, a]); m[0], m[1] = b, None; m.append(None).insert(1, c); del m[0]",
        "m = ModuleList([a]) + [b, None]",
        "m = ModuleList([a, a, a, b, None]); r = repr(m)",
        "m = ModuleDict({'y': None, 'x': a}); r = len(m), m['y'], 'y' in m; m['y'] = b",
        "m = ParameterList([x, None, a]); m[1] = x + 1; r = len(m), m[-1], list(m[:2])",
        "m = ParameterDict({'y': x, 'x': Parameter(x + 1), 'n': None}); r = m.x, list(reversed(m))",
        "m = ParameterDict(OrderedDict(y=x, x=x + 1)); r = m.popitem(), m.get('x'), m.get('y', 1)",
        "m = ParameterDict([('y', x)]) | ParameterDict({'a': x + 1}); m |= {'y': x + 2}",
        "m = ParameterDict({'a': x}); r = m.setdefault('b', x + 1), m.pop('a'), list(m.items())",
        "m = ParameterDict({'a': x}); r = list(m.copy().values()); m.clear()",
        "m = ParameterDict().fromkeys('ba', x)",
    ],
)
def test_a_container_does_as_pytorchs(program):
    def run(library):
        names = vars(library.nn) | {"x": waves(library, 2), "OrderedDict": OrderedDict, "r": None}
        exec(f"a, b, c = ReLU(), Tanh(), Sigmoid(); {program}", names)
        return names["r"], list(names["m"]), members_of(names["m"])

    assert_same_in_both(run)


def test_a_parameter_dict_keeps_its_methods():
    weights = nn.ParameterDict({"w": tt.ones(2)})
    with pytest.raises(KeyError, match="already has an attribute 'keys'"):
        weights["keys"] = tt.ones(1)
    with pytest.raises(KeyError, match="training"):
        weights["training"]
    assert repr(weights) == "ParameterDict((w): float32 (2,))"
