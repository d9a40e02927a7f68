"""No size or value is frozen silently: the file follows it, or the line is named."""

import copy
import functools
import math
import pickle
import random
import re

import pytest

import typedtensor as tt
from tests.onnx.files import Code, File
from tests.support.reference import OURS
from typedtensor.onnx import ExportError

AXES = {"x": {0: "B", 1: "T"}}


class Square(tt.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * x


def model_of(code):
    names = {"copy": copy, "math": math, "pickle": pickle, "random": random, "Square": Square}
    names["ramp"] = functools.cache(tt.arange)
    return Code(f"b, t, c = x.shape; {code}", OURS | names)


def options():
    return {"kwargs": {"x": tt.randn(2, 6, 4)}, "input_names": ["x"], "dynamic_axes": AXES}


SIZES = [
    "x.view(x.shape[0], -1)",
    "x.view(len(x), -1) * len(x)",
    "x.reshape(x.size(0) * x.size(1), c) / x.numel()",
    "x.view(copy.deepcopy(x.shape)) * math.prod(x.shape)",
    "x / t**0.5 / math.sqrt(c) * math.ceil(t / 4)",
    "x[:, -10:], x[:, t // 2 :], x[[0, b - 1]]",
    "x[tt.arange(b), x[..., 0].argmax(1)]",
    "x + tt.tensor(t) + x.new_tensor([b, t]).sum() + tt.full((c,), t)",
    "tt.eye(t) @ x * tt.linspace(0, 1, t)[:, None]",
    "tt.linspace(-1, 999, 13 * t + 1).long()",
    "tt.empty(b, c).copy_(x[:, 0])",
    "nn.Transformer.generate_square_subsequent_mask(t)",
    "F.pad(x, (0, 0, 0, -t % 4)).roll(t // 2, 1)",
    "F.avg_pool1d(x.mT, t), F.max_pool1d(x.mT, t)",
    "F.layer_norm(x, x.shape[1:]), F.normalize(x, dim=1), x.logsumexp(1)",
    "x.topk(t // 2 + 1, 1).values.tril(t - 3)",
    "x.split([1, t - 1], 1)",
    "F.cross_entropy(x.mT, x.argmax(2), label_smoothing=0.1)",
    "x, x, {'length': t, 'three': 3}, None, t / 2",
    "assert t < 200, f'{t} is too long'; x",
    "Square.apply(copy.copy(x))",
    "x[: len(x) // 2 + 1] / sum(map(len, [x, x[0]]))",
    "x * (lambda rows: tt.arange(len(rows)))(x)[:, None, None]",
    "tt.stack([x / len(each) for each in (x, x[0], 'abc')])",
    "x * x.stride(-1) * x.stride(1) * len(str(c))",
    "y = copy.deepcopy(x); y.add_(1); x + y / y.shape[1]",
    "x if x.is_contiguous() else x.contiguous()",
]
SELECTIONS = [
    "x[x > 0] * len(x[x > 0])",
    "x[x > 9].mean()",
    "(x[0, 0] > 0).nonzero().squeeze(1)",
    "x[:, : x.argmax() % t + 1]",
    "tt.arange((x > 0).sum()).sum()",
]
WRITES = [
    "x.add_(1)",
    *(
        f"y = x.clone(); {code}"
        for code in [
            "y[:, 0] = 5; y",
            "v = y[:, 0]; v += 1; y",
            "v = y.transpose(0, 1); y.mul_(2); v",
            "v = y.view(-1); w = y[-1]; v[-1] = 7; y, w",
            "z = y * 2; y.data.add_(1); y + z",
            "y.data = x * 2; y",
            "y.detach().zero_(); y + x",
            "y.float().contiguous().view_as(x).add_(1); y",
            "p, q = y.chunk(2, -1); p.add_(q); y",
            "y[:, 1:] += y[:, :-1].clone(); y",
            "y[y > 0] *= 2; y[y < 0] = 0; y",
            "y.mT.add_(tt.arange(t)); y.diagonal(0, 1, 2).zero_(); y",
            "F.relu(y[0], inplace=True); y",
            "p = nn.Parameter(y); y.add_(1); p",
        ]
    ),
]


@pytest.mark.parametrize("code", SIZES + SELECTIONS + WRITES)
def test_the_file_follows(export, code):
    model = model_of(code)
    file = export(model, **options())
    for shape in [(1, 1, 4), (3, 17, 4), (7, 2, 4)]:
        file.assert_matches(lambda x: model(x=x), tt.randn(shape))


READS = "reads a tensor's values"
PLAIN = "cannot make T dynamic, as this line makes a plain Python number of it"
REFUSED = {
    "x * x.sum().item()": READS,
    "x * float(x.sum())": READS,
    "x if x.sum() > 0 else -x": READS,
    "tt.from_numpy(x.numpy())": READS,
    "tt.tensor(np.mean(np.asarray(x)))": READS,
    "tt.tensor(x.tolist())": READS,
    "x * (3 in x)": READS,
    "x * tt.equal(x, x.abs())": READS,
    "x * tt.arange(t)[-1].item()": READS,
    "x.narrow(1, x[0, :, 0].argmax(), 1)": READS,
    "x if len(x[x > 0]) else -x": "acts on a size which a tensor's values decide",
    "(x > -9).nonzero().squeeze(0)": "acts on a size which a tensor's values decide",
    "x.view(int(b), -1)": "cannot make B dynamic",
    "x * np.prod(x.shape)": "cannot make B dynamic",
    "tt.stack(list(x))": "cannot make B dynamic",
    "x.squeeze()": "another graph at B=1",
    "y = x * 1; y[:, :100].contiguous().mul_(2); y": "another graph at T=101",
    "y = x * 1; F.relu(y[:, -64:].flatten(), inplace=True); y": "another graph at T=65",
    "sum(x[:, i] for i in range(t))": "cannot make T dynamic",
    "x / math.sqrt(t)": "cannot make T dynamic",
    "x * x.stride(0)": "cannot make T dynamic",
    "tt.tensor([1.0] * t)": "cannot make T dynamic",
    "x if t < 100 else -x": "another graph at T=100",
    "x if t % 17 else -x": "another graph at T=17",
    "x[:, : min(t, 20)]": "another graph at T=21",
    "x if x.nbytes < 3200 else -x": "another graph at B=34",
    "x if int(t) < 100 else -x": PLAIN,
    "x * {99: 2}.get(t, 1)": PLAIN,
    "x * max(1, int(t / 64))": PLAIN,
    "tt.cat([x[:, i : i + 64].softmax(1) for i in range(0, t, 64)], 1)": PLAIN,
    "x if len(tt.arange(x.argmax())) else -x": "acts on a size which a tensor's values decide",
    "x * 2 if x.stride(0) > 200 else x": PLAIN,
    "x * 2 if x.stride()[0] > 200 else x": PLAIN,
    "x * x[x > 0].stride(0)": "acts on a size which a tensor's values decide",
    "x if x[:, :40].is_contiguous() else -x": "cannot make T dynamic",
    "x if x[:, ::64].shape[1] == 1 else -x": "cannot make T dynamic",
    "x if t * 4 != 8000 else -x": "another graph at T=2000",
    "x if t % 3000 else -x": "another graph at T=3000",
    "x * {'224': 2}.get(str(t), 1)": PLAIN,
    "x * {'224': 2}.get(f'{t}', 1)": PLAIN,
    "x * {'224': 2}.get(f'{t:3d}', 1)": PLAIN,
    "x * {'224': 2}.get('%d' % t, 1)": PLAIN,
    "x * {'224': 2}.get('%s' % t, 1)": PLAIN,
    "x * {'224': 2}.get('{}'.format(t), 1)": PLAIN,
    "x * ('224' in repr(x.shape[1:]))": PLAIN,
    "x * {(224, 4): 2}.get(x.shape[1:], 1)": PLAIN,
    "x * (t in {224, 448})": PLAIN,
    "x * (t.real > 99)": PLAIN,
    "x * (t.bit_length() > 9)": PLAIN,
    "x * (~t < -99)": PLAIN,
    "s = str(t); print(s); x * (s == '224')": PLAIN,
    "x * ('224' in str(x))": READS,
    "x * pickle.loads(pickle.dumps(x)).shape[1]": READS,
    "x * ('nan' in f'{x}')": READS,
    "x * len(str(len(x[x > 0])))": "acts on a size which a tensor's values decide",
    "x.view(12, 4)": "runs at no other size",
    "F.interpolate(x.mT, scale_factor=0.29, mode='linear')": "cannot make T dynamic",
    "tt.linspace(0, 100, t, dtype=tt.int64)": "linspace of integers",
    "x + ramp(t).sum()": "differs from one call to the next",
    "x + np.random.default_rng().random()": "differs from one call to the next",
    "x + random.random()": "a draw from `random`",
    "x + np.random.rand()": "a draw from `random`",
    "x + tt.randn(c)": "randn as it draws random numbers",
    "F.dropout(x)": "pass it training=self.training",
    "x.lgamma()": "cannot export lgamma to ONNX",
    "y = tt.zeros(c); y.numpy()[0] = 1; x + y": "where the model's has",
    "y = x.clone(); v = tt.einsum('abc->cba', y); y.add_(1); -v": "that tracing cannot see",
}


@pytest.mark.parametrize("code", REFUSED)
def test_the_line_is_named(export, code):
    with pytest.raises(ExportError, match=f"(?s){re.escape(REFUSED[code])}.*{Code.PLACE}"):
        export(model_of(code), **options())


def test_a_branch_is_found_beyond_a_line_that_treats_the_examples_size_apart(export):
    model = model_of("assert b == 2 or b > 0; x if b < 50 else -x")
    with pytest.raises(ExportError, match="another graph at B=50"):
        export(model, **options())


def test_a_branch_is_found_though_the_model_takes_only_multiples(export):
    model = model_of("y = x.view(b, t // 16, 16, c); y if t > 40 else -y")
    with pytest.raises(ExportError, match="another graph at T=32"):
        export(model, **options() | {"kwargs": {"x": tt.randn(2, 224, 4)}})


def test_a_length_that_the_data_gives_is_followed_though_no_axis_is_dynamic(export):
    model = Code("mask = tt.arange(n.max()) < n[:, None]; mask.flatten(), mask.shape[1]", OURS)
    file = export(model, kwargs={"n": tt.tensor([2, 3])})
    assert file.outputs["output.0"] == [None]
    file.assert_matches(lambda n: model(n=n), tt.tensor([5, 1]))


@pytest.mark.parametrize(
    "code", ["x[:, :64]", "x[:, ::64]", "x[:, 64:]", "F.pad(x, (0, 0, 0, -t % 64))"]
)
def test_an_output_declares_no_dim_that_holds_only_near_the_example(export, code):
    batch, length, _ = export(model_of(code), **options()).outputs["output"]
    assert batch in ("B", None)
    assert length is None


@pytest.mark.parametrize(
    ("code", "doubt"),
    [
        ("x if t < 100_000 else -x", "not checked at T=100000 or beyond"),
        ("x if b < 50 or t < 50 else -x", "asks more of the sizes at B=50"),
    ],
)
def test_what_cannot_be_checked_is_warned_of(path, code, doubt):
    with pytest.warns(UserWarning, match=doubt) as caught:
        tt.onnx.export(model_of(code), (), path, **options())
    assert [(each.filename, each.lineno) for each in caught] == [("<the model>", 1)]
    File(path).assert_matches(lambda x: x, tt.randn(3, 7, 4))


def test_a_comparison_that_moves_to_another_axis_is_warned_of(export):
    with pytest.raises(UserWarning, match="asks more of the sizes at B="):
        export(model_of("x if min(b, t) < 50 else -x"), **options())


@pytest.mark.parametrize(
    "code", ["sum(x[:, i] for i in range(t))", "x / math.sqrt(t)", "x if t < 100 else -x"]
)
def test_python_may_do_as_it_likes_with_a_fixed_size(export, code):
    model = model_of(f"x = x + 1; b, t, c = x.shape; {code}")
    file = export(model, **options() | {"dynamic_axes": {"x": {0: "B"}}})
    assert file.inputs == {"x": ["B", 6, 4]}
    file.assert_matches(lambda x: model(x=x), tt.randn(7, 6, 4))


# At some of these sizes, ONNX's own Resize and pooling round in another way than ours.
@pytest.mark.parametrize(
    "code",
    [
        *(
            f"F.interpolate(x.mT, {target}, mode={mode!r})"
            for mode in ("nearest", "nearest-exact")
            for target in ("size=82", "size=41", "scale_factor=0.3", "scale_factor=2")
        ),
        "F.interpolate(x.mT, size=2 * t + 1, mode='linear')",
        "F.interpolate(x[:, None], scale_factor=1.5, mode='bicubic')",
        "F.adaptive_avg_pool1d(x.mT, 5), F.adaptive_max_pool1d(x.mT, 5)",
        "F.avg_pool1d(x.mT, 4, 3, 1, ceil_mode=True), F.max_pool1d(x.mT, 2, 3, 1, ceil_mode=True)",
    ],
)
def test_windows_hold_at_every_size(export, code):
    model = model_of(code)
    file = export(model, **options())
    for length in range(4, 48):
        file.assert_matches(lambda x: model(x=x), tt.randn(1, length, 4))


def test_a_model_can_ask_whether_it_is_being_exported(export):
    answers = []

    class Asking(tt.nn.Module):
        def forward(self, x):
            answers.append(tt.onnx.is_in_onnx_export())
            return x + 1

    export(Asking(), tt.ones(2))
    assert answers[0]
    assert not tt.onnx.is_in_onnx_export()
