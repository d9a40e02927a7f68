"""Reparametrized weights, and the other tools of `nn.utils`."""

import copy
import pickle

import pytest
import torch

import typedtensor as tt
from tests.support.both import assert_same_in_both, filled, waves
from typedtensor import nn
from typedtensor.nn.utils import parametrizations, parametrize

LAYERS = {
    "Linear(3, 4)": (2, 3),
    "Conv1d(2, 3, 2)": (2, 2, 4),
    "ConvTranspose1d(2, 3, 2)": (2, 2, 4),
}
NORMS = {
    "weight_norm(m)": "remove_weight_norm(m)",
    "weight_norm(m, dim=1)": "remove_weight_norm(m)",
    "weight_norm(m, dim=-2)": "remove_weight_norm(m)",
    "weight_norm(m, dim=None)": "remove_weight_norm(m)",
    "weight_norm(m, 'bias')": "remove_weight_norm(m, 'bias')",
    "spectral_norm(m)": "remove_spectral_norm(m)",
    "spectral_norm(m, n_power_iterations=3, dim=1)": "remove_spectral_norm(m)",
    **{
        f"parametrizations.{norm}": f"parametrize.remove_parametrizations(m, {name!r})"
        for norm, name in [
            ("weight_norm(m)", "weight"),
            ("weight_norm(m, dim=-1)", "weight"),
            ("spectral_norm(m, n_power_iterations=2)", "weight"),
            ("spectral_norm(m, 'bias', dim=0)", "bias"),
        ]
    },
}


def run(library, code, module=None):
    return eval(
        code, vars(library.nn) | vars(library.nn.utils) | {"m": module, "float64": library.float64}
    )


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("layer", LAYERS)
def test_a_norm_trains_and_comes_off_as_in_pytorch(layer, norm):
    def program(library):
        # In Float64, as some gradients are zero but for rounding, which varies with the threads.
        module = filled(library, run(library, f"{layer[:-1]}, dtype=float64)"))
        x = waves(library, *LAYERS[layer]).double()
        run(library, norm, module)
        first = [each.detach().clone() for each in module.parameters()]
        filled(library, module)  # the singular vectors start at random
        (module(x) * module(x + 1)).sum().backward()  # as a discriminator is called
        grads = {name: each.grad for name, each in module.named_parameters()}
        state, output = copy.deepcopy(module.state_dict()), module.eval()(x)
        run(library, NORMS[norm], module)
        return first, grads, state, output, module, dict(module.named_parameters()), module(x)

    assert_same_in_both(program)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("norm", ["weight_norm", "spectral_norm"])
@pytest.mark.parametrize("form", ["", "parametrizations."])
def test_a_normed_layer_loads_moves_and_converts(form, norm, device):
    ours, theirs = (run(each, f"{form}{norm}(Linear(3, 4))").eval() for each in (tt, torch))
    ours.load_state_dict(theirs.state_dict())
    wide = nn.converted(ours, tt.float64).to(device)
    assert (wide.weight.dtype, wide.weight.device.type) == (tt.float64, tt.device(device).type)
    output = wide(waves(tt, 3).to(device, tt.float64))
    assert output.tolist() == pytest.approx(theirs(waves(torch, 3)).tolist(), rel=1e-4)
    wide.train()(waves(tt, 3).to(device, tt.float64)).sum().backward()
    assert all(each.grad is not None for each in wide.parameters())


def test_spectral_norm_starts_near_the_singular_value():
    layer = parametrizations.spectral_norm(nn.Linear(5, 4))
    assert torch.linalg.svdvals(torch.tensor(layer.weight.tolist()))[0] == pytest.approx(
        1, abs=0.02
    )


def test_weight_norm_loads_the_keys_of_its_older_form():
    old = nn.Sequential(nn.utils.weight_norm(nn.Linear(2, 2)))
    new = nn.Sequential(parametrizations.weight_norm(nn.Linear(2, 2)))
    new.load_state_dict(old.state_dict())
    assert new(tt.ones(2)).tolist() == old(tt.ones(2)).tolist()


@pytest.mark.parametrize("trivialize", [True, False])
@pytest.mark.parametrize("method", [None, "cayley", "householder"])
@pytest.mark.parametrize("shape", [(3, 3), (2, 4), (2, 4, 3)])
def test_orthogonal_starts_and_trains_as_in_pytorch(shape, method, trivialize, device):
    def program(library):
        module = library.nn.Module()
        module.weight = library.nn.Parameter(waves(library, *shape))
        module.to(device if library is tt else "cpu")
        library.nn.utils.parametrizations.orthogonal(
            module, orthogonal_map=method, use_trivialization=trivialize
        )
        first, keys = module.weight.detach().clone(), list(module.state_dict())
        for base in module.buffers():  # its last columns are random
            base.copy_(waves(library, *base.shape))
        (original,) = module.parameters()
        step = waves(library, *shape).tril(-1) + waves(library, *shape).triu(1)
        original.detach().add_(step.to(original.device) / 4)
        module.weight.sin().sum().backward()
        return first, keys, module.weight, original.grad

    assert_same_in_both(program)


@pytest.mark.parametrize("dtype", [tt.float32, tt.complex64])
def test_an_orthogonal_weight_takes_an_assigned_value(dtype):
    layer = parametrizations.orthogonal(nn.Linear(2, 3, dtype=dtype))
    layer.weight = wanted = tt.linalg.qr(tt.randn(3, 2, dtype=dtype)).Q
    assert tt.allclose(layer.weight, wanted, atol=1e-5)


def steps_in(library):
    class Doubled(library.nn.Module):
        def forward(self, x):
            return x * 2

        def right_inverse(self, x):
            return x / 2

    class Tanh(library.nn.Tanh): ...

    class Column(library.nn.Module):
        def forward(self, x):
            return x[:, None].expand(2, 2)

        def right_inverse(self, x):
            return x[:, 0].clone()

    class Halves(library.nn.Module):
        def forward(self, top, bottom):
            return library.cat([top, bottom])

        def right_inverse(self, x):
            return x.clone().split(1)

    return {each.__name__: each for each in (Doubled, Tanh, Column, Halves)}


@pytest.mark.parametrize(
    "code",
    [
        "add(m, 'weight', Doubled()); add(m, 'weight', Tanh()); add(m, 'bias', Tanh())",
        "add(m, 'weight', Doubled()); add(m, 'weight', Doubled()); m.weight = x",
        "add(m, 'weight', Column())",
        "add(m, 'weight', Column()); remove(m, 'weight')",
        "add(m, 'weight', Halves()); m.weight = x",
        "add(m, 'weight', Halves()); remove(m, 'weight')",
        "add(m, 'weight', Tanh()); add(m, 'bias', Doubled()); remove(m, 'bias', False)",
        "m.register_buffer('mask', x); add(m, 'mask', Doubled())",
        "m.register_buffer('mask', x); add(m, 'mask', Halves()); remove(m, 'mask')",
        "m.register_buffer('mask', x); add(m, 'mask', lib.nn.Flatten(0), unsafe=True)",
        "m = transfer(add(m, 'weight', Halves()), copy.deepcopy(plain))",
    ],
)
def test_a_parametrization_does_as_pytorchs(code):
    def program(library):
        tools, layer = library.nn.utils.parametrize, filled(library, library.nn.Linear(2, 2))
        names = steps_in(library) | {
            "add": tools.register_parametrization,
            "remove": tools.remove_parametrizations,
            "transfer": tools.transfer_parametrizations_and_params,
            "m": layer,
            "plain": copy.deepcopy(layer),
            "x": waves(library, 2, 2, phase=5),
            "lib": library,
            "copy": copy,
        }
        weight = layer.weight
        exec(code, names)
        layer = names["m"]
        layer(waves(library, 1, 2)).square().sum().backward()
        return [
            (layer, layer.weight, layer.state_dict(), [each.grad for each in layer.parameters()]),
            [each is weight for each in layer.parameters()],
            tools.is_parametrized(layer, "weight"),
            tools.type_before_parametrizations(layer).__name__,
        ]

    assert_same_in_both(program)


@pytest.mark.parametrize("twin", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_parametrized_copy_is_whole_and_apart(twin):
    layer = parametrizations.weight_norm(nn.Linear(2, 2))
    other = parametrize.remove_parametrizations(twin(layer), "weight")
    assert (type(other), other.weight.tolist()) == (nn.Linear, layer.weight.tolist())
    assert parametrize.is_parametrized(layer)


def test_cached_computes_once():
    layer = parametrize.register_parametrization(nn.Linear(2, 2), "weight", nn.Tanh())
    with parametrize.cached():
        first = layer.weight
        with parametrize.cached():
            assert layer.weight is first
        assert layer.weight is first
    assert layer.weight is not first


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        (
            "parametrize.register_parametrization(m, 'bias', Unflatten(0, (1, 2)))",
            ValueError,
            "unsafe",
        ),
        ("parametrize.register_parametrization(m, 'weight', Flatten(0))", ValueError, "unsafe"),
        ("parametrize.register_parametrization(m, 'wieght', Tanh())", ValueError, "no parameter"),
        ("parametrize.remove_parametrizations(m, 'bias')", ValueError, "is not parametrized"),
        ("setattr(m, 'weight', m.weight * 2)", RuntimeError, "Tanh has no right_inverse"),
        ("setattr(m, 'weight', Parameter(m.weight))", TypeError, "weight is parametrized"),
        ("weight_norm(m)", ValueError, "needs a parameter"),
        ("weight_norm(m, 'bias', dim=1)", IndexError, "dim"),
        ("spectral_norm(m, 'bias', n_power_iterations=0)", ValueError, "at least 1"),
        ("parametrizations.orthogonal(m, 'bias')", ValueError, "needs a matrix"),
        ("parametrizations.orthogonal(m, 'weight', 'qr')", ValueError, "must be one of"),
        ("remove_weight_norm(m)", ValueError, "has no weight_norm"),
        ("vector_to_parameters(m.bias, m.parameters())", tt.ShapeError, "a vector of 6 elements"),
        (
            "vector_to_parameters(m.bias.repeat(3).double(), m.parameters())",
            tt.DTypeError,
            "Float64",
        ),
        ("fuse_linear_bn_eval(m, BatchNorm1d(2))", ValueError, "evaluation mode"),
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(code, error, message):
    layer = parametrize.register_parametrization(nn.Linear(2, 2), "weight", nn.Tanh())

    def snapshot():
        return layer.weight.tolist(), {k: v.tolist() for k, v in layer.state_dict().items()}

    before = snapshot()
    with pytest.raises(error, match=message):
        run(tt, code, layer)
    assert snapshot() == before


def test_vectors_and_the_halves_of_clipping_are_pytorchs():
    def program(library):
        utils, layer = library.nn.utils, filled(library, library.nn.Conv1d(2, 2, 2))
        vector = utils.parameters_to_vector(layer.parameters())
        vector.square().sum().backward()
        norm = utils.get_total_norm([each.grad for each in layer.parameters()], 3, foreach=False)
        utils.clip_grads_with_norm_(layer.parameters(), 0.5, norm)
        utils.vector_to_parameters(vector.flip(0), layer.parameters())
        return vector, norm, utils.get_total_norm([]), [(p, p.grad) for p in layer.parameters()]

    assert_same_in_both(program)


@pytest.mark.parametrize(
    ("layer", "fuse"),
    [
        ("Linear(2, 3, bias=False)", "fuse_linear_bn_eval(*m)"),
        ("Conv1d(2, 3, 2)", "fuse_conv_bn_eval(*m)"),
        ("ConvTranspose1d(2, 3, 2)", "fuse_conv_bn_eval(*m, transpose=True)"),
    ],
)
def test_a_fused_layer_is_pytorchs(layer, fuse):
    def program(library):
        model = filled(library, run(library, f"Sequential({layer}, BatchNorm1d(3))")).eval()
        model[1].running_var.abs_()
        return dict(run(library, fuse, model).named_parameters()), model.state_dict()

    assert_same_in_both(program)
