"""einops on our tensors gives what it gives on PyTorch's, and the rules agree with it."""

import copy
import pickle
import random
import subprocess
import sys

import einops
import einops.layers.torch
import numpy as np
import pytest
import torch

import typedtensor as tt
from tests.onnx.files import File
from typedtensor import nn
from typedtensor._rules import einops as rules
from typedtensor._tensor.inference import describe

LINES = """
rearrange(x, "b n (h d) -> b h n d", h=2)
rearrange([x, x * 2], "k b n d -> (b k) 1 n d")
rearrange(x, "b ... -> (...) b")
repeat(x, "b n d -> k b (n 2) d", k=3)
reduce(x, "b (n 2) d -> b n", "max")
reduce(x, "b n d -> n", "min")
reduce(x, "b n d -> n", "prod")
reduce(x, "b ... -> b ()", "mean")
reduce(x > 0, "b n d -> b", "sum")
reduce(x > 0, "b n d -> d", "any")
reduce(x > 0, "b n d -> d", "all")
reduce(x, "b n d -> d", library.logsumexp)
einsum(x, x, "b query d, b key d -> b query key")
pack([x, x[:, 0]], "b * d")[0]
unpack(x, [(), (3, 1)], "b * d")[1]
rearrange(x.flatten(), "(b n d) -> n b d", **parse_shape(x, "b n _"))
Rearrange("b (n p) d -> b n (p d)", p=2)(x)
Reduce("b n d -> b d", "mean")(x)
Reduce("b n d -> b n d k", "repeat", k=2)(x)
""".strip().splitlines()


def outcome(line, library, layers):
    values = np.random.default_rng(0).normal(size=(2, 4, 6))
    x = library.tensor(values, requires_grad=True)
    result = eval(line, vars(einops) | vars(layers) | {"x": x, "library": library})
    if result.requires_grad:
        result.backward(result.detach())
    return [einops.asnumpy(each) for each in (result, x.grad) if each is not None]


@pytest.mark.parametrize("line", LINES)
def test_a_line_gives_pytorchs_result_and_gradient(line):
    pairs = zip(outcome(line, tt, nn), outcome(line, torch, einops.layers.torch), strict=True)
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, strict=True)


@pytest.mark.parametrize(
    "imports",
    [
        "import einops, typedtensor as tt",
        "import typedtensor as tt; tt.ones(1); assert 'einops' not in sys.modules; import einops",
        "import typedtensor as tt, einops.layers.typedtensor as layers, einops; "
        "assert layers.Reduce is tt.nn.Reduce",
    ],
)
def test_either_may_be_imported_first(imports):
    call = "assert einops.rearrange(tt.ones(2, 3), 'a b -> b a').shape == (3, 2)"
    subprocess.run([sys.executable, "-c", f"import sys; {imports}; {call}"], check=True)


@pytest.mark.parametrize(
    ("patterns", "lengths"),
    [
        (("b n c -> b n d", "c d", "d"), {"c": 6, "d": 3}),
        (("b (n p) (g c) -> b n (g d)", "g p c d"), {"p": 2, "g": 2, "c": 3, "d": 5}),
        (("... c -> ... d", "c d", "d"), {"c": 6, "d": 1}),
    ],
)
def test_einmix_is_that_of_einops(patterns, lengths):
    ours, theirs = (each.EinMix(*patterns, **lengths) for each in (nn, einops.layers.torch))
    ours.load_state_dict(theirs.state_dict())
    x = torch.randn(2, 4, 6, generator=torch.Generator().manual_seed(0))
    results = pickle.loads(pickle.dumps(ours))(tt.tensor(x)), ours(tt.tensor(x)), theirs(x)
    for each in results:
        np.testing.assert_allclose(each.detach().numpy(), results[-1].detach().numpy(), atol=1e-5)
        each.square().sum().backward()
    np.testing.assert_allclose(ours.weight.grad.numpy(), theirs.weight.grad.numpy(), atol=1e-4)
    with pytest.raises(tt.ShapeError, match="EinMix needs a size of 6"):
        ours(tt.ones(2, 4, 7))


def test_a_layer_can_be_shown_copied_and_pickled():
    model = nn.Sequential(nn.Rearrange("(a b) -> a b", a=2), nn.Reduce("a b -> b", "sum"))
    twin = pickle.loads(pickle.dumps(copy.deepcopy(model)))
    assert twin(tt.arange(4)).tolist() == [2, 4]
    assert [*map(repr, twin)] == ["Rearrange('(a b) -> a b', a=2)", "Reduce('a b -> b', 'sum')"]


def test_a_layer_refuses_in_the_checkers_words():
    with pytest.raises(tt.ShapeError, match="Rearrange cannot drop axis b"):
        nn.Rearrange("a b -> a")
    with pytest.raises(tt.ShapeError, match=r"Rearrange needs a multiple of 2 for \(a b\), got 3"):
        nn.Rearrange("(a b) -> a b", a=2)(tt.ones(3))


class Patches(nn.Module):
    def __init__(self):
        super().__init__()
        self.split = nn.Rearrange("b (n p) d -> b n (p d)", p=2)
        self.token = nn.Parameter(tt.randn(6))

    def forward(self, x):
        token = einops.repeat(self.token, "d -> b d", b=x.shape[0])
        x, shapes = einops.pack([token, self.split(x)], "b * d")
        x = einops.rearrange(x, "b n (h d) -> b h n d", h=2)
        scores = einops.einsum(x, x, "b h i d, b h j d -> b i j")
        return einops.unpack(einops.reduce(scores, "b i j -> b i", "max"), shapes, "b *")


def test_an_exported_model_keeps_its_dynamic_axes(tmp_path):
    model, path = Patches(), tmp_path / "model.onnx"
    tt.onnx.export(model, (tt.randn(2, 4, 3),), path, dynamic_axes={"x": {0: "B", 1: "N"}})
    File(path).assert_matches(model, tt.randn(5, 10, 3))


def random_side(draw, names):
    groups = []
    while names:
        count = draw.choice([0, 1, 1, 1, 1, 2, 2])
        group, names = names[:count], names[count:]
        groups.append(group[0] if len(group) == 1 else f"({' '.join(group)})")
    return groups


def random_call(draw):
    names = draw.sample(["a", "b", "c", "long_name", "...", "1", "2"], draw.randint(0, 4))
    others = [each for each in names if draw.random() < 0.85] + ["k", "2", "a"][
        draw.randint(0, 9) :
    ]
    left, right = random_side(draw, names), random_side(draw, draw.sample(others, len(others)))
    shape = [1 if each in ("()", "1") else draw.choice([2, 2, 4, 6]) for each in left]
    x = tt.ones(shape + [2] * (draw.random() < 0.2), dtype=draw.choice([tt.float32, tt.int8]))
    lengths = {n: 2 for n in sorted({*names, *others}) if n.isidentifier() and draw.random() < 0.4}
    operation = draw.choice(["rearrange", "repeat", "sum", "mean", "max", "any"])
    return x, f"{' '.join(left)} -> {' '.join(right)}", operation, lengths


def test_the_rule_refuses_what_einops_does_and_otherwise_knows_the_result():
    draw, accepted = random.Random(0), 0
    for _ in range(1500):
        x, pattern, operation, lengths = random_call(draw)
        arguments = describe(x), pattern, operation, tuple(lengths.items())
        try:
            result = einops.reduce(x, pattern, operation, **lengths)
        except (einops.EinopsError, NotImplementedError):
            with pytest.raises((tt.ShapeError, tt.DTypeError)):
                rules.reduce(*arguments)
        else:
            assert rules.reduce(*arguments) == describe(result), arguments
            accepted += 1
    assert accepted > 300
