"""Modules: registration, state, hooks, containers, conversion and summaries."""

import copy
import pickle
from collections import deque

import pytest
import torch

import typedtensor as tt
from typedtensor import nn


def build(library):
    """One model in either library, with a tied weight, a shared child and both kinds of buffer."""
    nn = library.nn
    model = nn.Module()
    model.late = None
    model.body = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.Linear(3, 2, bias=False))
    model.kept = nn.Buffer(library.zeros(2))
    model.scratch = nn.Buffer(library.zeros(2), persistent=False)
    model.scale = nn.Parameter(library.ones(2))
    model.heads = nn.ModuleDict({"a": nn.Linear(3, 2), "b": model.body[0]})
    model.heads["a"].weight = model.body[2].weight
    model.extras = nn.ParameterList([nn.Parameter(library.ones(1)), library.ones(2)])
    model.late = nn.ModuleList([nn.ReLU(), nn.LayerNorm(2)])
    return model


def values(model):
    return {key: tensor.tolist() for key, tensor in model.state_dict().items()}


@pytest.mark.parametrize(
    "listing",
    [
        lambda model: model.state_dict(prefix="net.").items(),
        lambda model: model.named_parameters(),
        lambda model: model.named_parameters("net", remove_duplicate=False),
        lambda model: model.named_parameters(recurse=False),
        lambda model: model.named_buffers(),
        lambda model: model.named_children(),
        lambda model: model.named_modules(),
    ],
)
def test_names_and_order_are_pytorchs(listing):
    ours, theirs = ([name for name, _ in listing(build(library))] for library in (tt, torch))
    assert ours == theirs


def test_a_member_set_to_none_keeps_its_place():
    orders = []
    for library in (tt, torch):
        model = library.nn.Sequential(library.nn.Linear(1, 1), library.nn.Linear(1, 1))
        first, weight = model[0], model[0].weight
        first.weight = None
        setattr(model, "0", None)
        first.weight = weight
        setattr(model, "0", first)
        orders.append(list(model.state_dict()))
    assert orders[0] == orders[1]


def test_apply_visits_children_first():
    orders = [[], []]
    for library, order in zip((tt, torch), orders, strict=True):
        build(library).apply(lambda module, order=order: order.append(type(module).__name__))
    assert orders[0] == orders[1]


def test_modes_freezing_and_zeroing_reach_every_module():
    model = build(tt)
    assert not any(module.training for module in model.eval().modules())
    assert all(module.training for module in model.train().modules())
    model.scale.sum().backward()
    model.zero_grad(set_to_none=False)
    assert model.scale.grad.tolist() == [0, 0]
    model.zero_grad()
    assert model.scale.grad is None
    assert not any(each.requires_grad for each in model.requires_grad_(False).parameters())
    assert model.get_submodule("heads.b") is model.body[0]


@pytest.mark.parametrize(
    ("make", "holder"),
    [
        (lambda: [nn.ReLU()], "ModuleList"),
        (lambda: (1, [[nn.ReLU()]]), "ModuleList"),
        (lambda: deque([nn.ReLU()]), "ModuleList"),
        (lambda: {"a": nn.ReLU()}, "ModuleDict"),
        (lambda: [nn.Parameter(tt.ones(1))], "ParameterList"),
        (lambda: {"a": nn.Parameter(tt.ones(1))}, "ParameterDict"),
    ],
)
def test_a_plain_container_of_members_is_refused(make, holder):
    with pytest.raises(TypeError, match=f"Module.items is a plain .* use nn.{holder}"):
        nn.Module().items = make()


@pytest.mark.parametrize(
    "use", [lambda m: list(m.parameters()), nn.Module.state_dict, nn.Module.eval]
)
def test_a_list_filled_after_assignment_is_refused(use):
    model = nn.Sequential(nn.Module())
    model[0].layers = []
    model[0].layers.append(nn.Linear(1, 1))
    with pytest.raises(TypeError, match="ModuleList"):
        use(model)


def test_other_containers_are_left_alone():
    model, ring = nn.Module(), [tt.ones(1)]
    ring.append(ring)
    model.history = ring
    assert model.state_dict() == {}


def test_a_parameter_cannot_be_replaced_by_a_plain_tensor():
    layer = nn.Linear(2, 2)
    weight = layer.weight
    with pytest.raises(TypeError, match=r"Linear.weight is a Parameter.*wrap it in nn.Parameter"):
        layer.weight = tt.ones(2, 2)
    with tt.no_grad():
        layer.weight *= 2
    assert layer.weight is weight
    layer.bias = None
    assert list(layer.state_dict()) == ["weight"]


def test_a_buffer_stays_one_when_a_tensor_is_assigned():
    model = build(tt)
    keys = list(model.state_dict())
    model.kept, model.scratch = model.kept + 3 * model.scale, model.scratch + 1
    assert list(model.state_dict()) == keys
    assert model.state_dict()["kept"].tolist() == [3, 3]
    model.kept.sum().backward()
    assert model.scale.grad.tolist() == [3, 3]


def test_a_misspelt_attribute_is_an_error():
    with pytest.raises(AttributeError):
        nn.Linear(1, 1).wieght  # noqa: B018


def test_loading_casts_floats_and_keeps_the_tensors():
    model, source = build(tt), nn.converted(build(tt), tt.float64)
    before = list(model.parameters())
    assert model.load_state_dict(source.state_dict()) == ([], [])
    assert values(model) == values(source)
    assert all(
        a is b and a.dtype is tt.float32 for a, b in zip(before, model.parameters(), strict=True)
    )


def test_pytorchs_state_dict_loads_as_it_is():
    model, source = build(tt), build(torch)
    assert model.load_state_dict(source.state_dict()) == ([], [])
    assert values(model) == values(source)


def test_a_failed_load_lists_every_problem_and_changes_nothing():
    model, state = build(tt), build(tt).state_dict()
    before = values(model)
    del state["scale"], state["body.0.bias"]
    state |= {
        "stray": tt.ones(1),
        "kept": tt.ones(3),
        "extras.0": [1.0],
        "late.1.bias": tt.ones(2, dtype=tt.int64),
    }
    with pytest.raises(RuntimeError) as caught:
        model.load_state_dict(state)
    assert str(caught.value).splitlines()[1:] == [
        "  missing keys: scale, body.0.bias",
        "  unexpected keys: stray",
        "  kept has shape (3,), but the module's has (2,)",
        "  extras.0 is a list, not a tensor",
        "  late.1.bias is Int64, but the module's is Float32",
    ]
    with pytest.raises(RuntimeError, match="kept has shape"):
        model.load_state_dict(state, strict=False)
    assert values(model) == before


def test_a_load_that_cannot_write_changes_nothing():
    layer = nn.Linear(2, 2)
    layer.stretched = nn.Buffer(tt.zeros(1).expand(2))
    before = values(layer)
    with pytest.raises(RuntimeError, match="cannot write"):
        layer.load_state_dict({key: tt.ones_like(each) for key, each in layer.state_dict().items()})
    assert values(layer) == before


def test_a_lenient_load_reports_the_keys():
    layer = nn.Linear(1, 1)
    keys = layer.load_state_dict({"weight": tt.full((1, 1), 5.0), "x": 0}, strict=False)
    assert (keys.missing_keys, keys.unexpected_keys, layer.weight.item()) == (["bias"], ["x"], 5)


def test_weights_may_be_loaded_from_each_other_and_without_a_batch_count():
    layer = nn.BatchNorm1d(1)
    state = layer.state_dict()
    state["weight"], state["bias"] = state["bias"], state["weight"]
    del state["num_batches_tracked"]
    layer.load_state_dict(state)
    assert (layer.weight.item(), layer.bias.item()) == (0, 1)


def test_loading_under_a_live_graph_is_noticed():
    layer = nn.Linear(2, 2)
    loss = layer(tt.ones(1, 2, requires_grad=True)).sum()
    layer.load_state_dict(nn.Linear(2, 2).state_dict())
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()


def test_moving_keeps_ties_gradients_and_optimizers(device):
    model = build(tt)
    optimizer = tt.optim.SGD(model.parameters(), lr=0.5)
    model.scale.sum().backward()
    assert model.to(device) is model
    assert model.heads["a"].weight is model.body[2].weight
    moved = [*model.parameters(), *model.buffers(), model.scale.grad]
    assert {each.device.type for each in moved} == {tt.device(device).type}
    optimizer.step()
    assert model.scale.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("args", "options"),
    [([tt.float64], {}), (["cpu", tt.float64], {}), ([], {"dtype": tt.float64})],
)
def test_to_never_changes_the_dtype(args, options):
    with pytest.raises(TypeError, match=r"nn\.converted"):
        nn.Linear(1, 1).to(*args, **options)


def test_a_dtype_that_changes_nothing_is_accepted():
    model = build(tt)
    assert model.float().to(tt.float32).to("cpu", tt.float32).to(tt.ones(1)) is model
    with pytest.raises(TypeError, match=r"scale is Float16, not Float32.*nn\.converted"):
        nn.converted(model, tt.float16).float()


def test_converted_copies():
    model = build(tt)
    model.scale.requires_grad_(False)
    half = nn.converted(model, tt.float16)
    assert {each.dtype for each in half.state_dict().values()} == {tt.float16, tt.int64}
    assert {each.dtype for each in model.state_dict().values()} == {tt.float32, tt.int64}
    assert list(half.state_dict()) == list(model.state_dict())
    assert half.heads["a"].weight is half.body[2].weight
    assert not half.scale.requires_grad
    half.body(tt.randn(4, 2, dtype=tt.float16)).sum().backward()
    assert half.body[0].weight.grad.dtype is tt.float16
    assert model.body[0].weight.grad is None
    assert model.body[1].num_batches_tracked.item() == 0


@pytest.mark.parametrize("twin", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_is_whole_and_apart(twin):
    model = build(tt)
    other = twin(model)
    assert values(other) == values(model)
    assert other.heads["a"].weight is other.body[2].weight
    nn.init.zeros_(other.scale)
    assert model.scale.tolist() == [1, 1]


def test_hooks_run_in_order_replace_values_and_come_off():
    layer = nn.Identity()
    before = layer.register_forward_pre_hook(lambda module, args: args[0] + 1)
    layer.register_forward_hook(lambda module, args, output: output * 10)
    layer.register_forward_hook(lambda module, args, output: output + args[0], prepend=True)
    assert layer(1) == 40
    before.remove()
    before.remove()
    with layer.register_forward_pre_hook(lambda m, a, k: ((k["n"],), {}), with_kwargs=True):
        assert layer(n=3) == 60
    assert layer(1) == 20
    assert nn.Identity()(1) == 1


def test_sequential_is_a_list():
    a, b, c = nn.ReLU(), nn.Tanh(), nn.Sigmoid()
    model = nn.Sequential(a, b, a)
    assert (len(model), list(model), model[-2]) == (3, [a, b, a], b)
    tail = model[1:].append(c)
    assert (list(tail), [name for name, _ in tail.named_children()]) == ([b, a, c], ["1", "2", "3"])
    model[0] = c
    model.insert(1, a)
    del model[2]
    assert (model.pop(), list(model)) == (a, [c, a])
    with pytest.raises(IndexError, match="has 2 items"):
        model[2]
    with pytest.raises(TypeError, match="needs a Module, got list"):
        nn.Sequential([a, b])
    named = nn.Sequential({"first": nn.Linear(1, 1), "second": a})
    assert (list(named.state_dict()), named[1]) == (["first.weight", "first.bias"], a)


def test_module_list_and_dict():
    a, b = nn.ReLU(), nn.Tanh()
    layers = nn.ModuleList(each for each in (a, b))
    layers += [a]
    assert (list(layers[1:]), list(reversed(layers)), b in layers) == ([b, a], [a, b, a], True)
    named = nn.ModuleDict([("b", b), ("a", a)])
    assert (list(named), named.pop("b"), list(named.items())) == (["b", "a"], b, [("a", a)])
    assert "training" not in named
    with pytest.raises(KeyError, match="already has an attribute"):
        named["keys"] = a
    with pytest.raises(KeyError, match="no dots"):
        named["a.b"] = a
    named.clear()
    assert len(named) == 0


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: nn.Sequential([nn.ReLU()]), r"got list; unpack it with \*"),
        (lambda: nn.ModuleList([nn.ReLU]), r"the class ReLU; make one with ReLU\("),
        (lambda: nn.ModuleDict({"a": 1}), "needs a Module, got int"),
        (lambda: nn.ParameterList(tt.ones(2)), "needs a list of tensors, got one tensor"),
    ],
)
def test_a_container_takes_only_modules(mistake, message):
    with pytest.raises(TypeError, match=message):
        mistake()


def test_repr():
    model = nn.Sequential(nn.Linear(2, 3, bias=False), nn.Sequential(nn.ReLU(inplace=True)))
    assert repr(model).splitlines() == [
        "Sequential(",
        "  (0): Linear(in_features=2, out_features=3, bias=False)",
        "  (1): Sequential(",
        "    (0): ReLU(inplace=True)",
        "  )",
        ")",
    ]


def test_summary_lists_each_call_and_leaves_the_model_alone():
    shared = nn.Linear(30, 30).requires_grad_(False)
    model = nn.Sequential(
        shared, nn.BatchNorm1d(30), shared, nn.Dropout().eval(), nn.LSTMCell(30, 2)
    )
    before = values(model)
    assert str(nn.summary(model, tt.randn(4, 30))).splitlines() == [
        "Layer              Output shape    Parameters",
        "Sequential         (4, 2), (4, 2)       1,262",
        "  0 (Linear)       (4, 30)                930",
        "  1 (BatchNorm1d)  (4, 30)                 60",
        "  0 (Linear)       (4, 30)                930",
        "  3 (Dropout)      (4, 30)                  0",
        "  4 (LSTMCell)     (4, 2), (4, 2)         272",
        "1,262 parameters, 332 trainable",
    ]
    with pytest.raises(tt.ShapeError, match="Linear has in_features=30"):
        nn.summary(model, tt.randn(4, 3))
    assert values(model) == before
    assert [each.training for each in model] == [True, True, True, False, True]
    assert not any(each._hooks for each in model.modules())
