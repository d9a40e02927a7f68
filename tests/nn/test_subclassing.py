"""Overridden methods and changed options have the effect that they have in PyTorch."""

import copy
from dataclasses import dataclass

import pytest
import torch

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import nn


@dataclass
class Values:
    """A tensor that equals another of its shape up to rounding."""

    tensor: torch.Tensor

    def __eq__(self, other):
        ours, theirs = self.tensor, other.tensor
        return ours.shape == theirs.shape and ours.allclose(theirs, atol=1e-5)


def plain(value):
    """What an argument or a result is, in a form that both libraries share."""
    if isinstance(value, tt.Tensor | torch.Tensor):
        return Values(torch.tensor(value.tolist(), dtype=torch.float64))
    if isinstance(value, set):
        return len(value)
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return "a function or a module" if callable(value) else value


def names_for(library):
    """What the snippets below may use."""
    causal = library.ones(3, 3).triu(1) > 0

    def x(*shape):
        return library.arange(float(library.ones(shape).numel())).sin().reshape(shape)

    def filled(module):
        for index, parameter in enumerate(module.parameters()):
            parameter.detach().copy_(x(*parameter.shape).roll(index) / 2)
        return module

    return {**vars(library.nn), "lib": library, "x": x, "filled": filled, "causal": causal}


def calls_of(library, base, method, use):
    """The arguments with which a snippet calls a method of `Mine`, a subclass of `base`."""
    names, calls = names_for(library), []

    def spy(self, *args, **kwargs):
        calls.append(plain((args, kwargs)))
        return getattr(names[base], method)(self, *args, **kwargs)

    eval(use, names | {"Mine": type("Mine", (names[base],), {method: spy})})
    return calls


ENCODE = "filled(Mine(4, 2, 8, 0.0, norm_first={}))(x(3, 2, 4), causal, causal[1:])"
DECODE = "filled(Mine(4, 2, 8, 0.0, norm_first={}))(x(3, 2, 4), x(5, 2, 4), causal)"
ASSIGN = "[setattr(m, 'a', each) for m in [Mine()] for each in ({})]"
CALLED = [
    ("Conv1d", "_conv_forward", "filled(Mine(1, 2, 3, padding_mode='circular'))(x(1, 5))"),
    ("Conv2d", "_conv_forward", "filled(Mine(1, 2, 3, bias=False))(x(1, 1, 4, 4))"),
    ("ConvTranspose2d", "_output_padding", "Mine(1, 1, 3, 2)(x(1, 1, 2, 2), (6, 5))"),
    ("ConvTranspose1d", "_output_padding", "Mine(1, 1, 3, 2)(x(1, 1, 2))"),
    ("BatchNorm2d", "_check_input_dim", "Mine(1)(x(2, 1, 2, 2))"),
    ("BatchNorm1d", "reset_running_stats", "Mine(1).reset_parameters()"),
    *[
        ("InstanceNorm1d", method, "Mine(2)(x(2, 3))")
        for method in ("_check_input_dim", "_handle_no_batch_input", "_apply_instance_norm")
    ],
    ("CircularPad1d", "_check_input_dim", "Mine(1)(x(2, 3))"),
    ("Embedding", "_fill_padding_idx_with_zero", "Mine(3, 2, 0)"),
    ("Embedding", "forward", "Mine.from_pretrained(x(3, 2))(lib.tensor([1]))"),
    ("LSTM", "check_forward_args", "Mine(2, 3, batch_first=True)(x(4, 2))"),
    ("GRU", "check_forward_args", "Mine(2, 3)(x(4, 1, 2), x(1, 1, 3))"),
    ("GRU", "flatten_parameters", "Mine(2, 3).cpu()"),
    ("MultiheadAttention", "_reset_parameters", "Mine(4, 2)"),
    ("Transformer", "_reset_parameters", "Mine(4, 2, 1, 1, 8, batch_first=True)"),
    *[
        (base, method, use.format(norm_first))
        for base, use, methods in [
            ("TransformerEncoderLayer", ENCODE, ["_sa_block", "_ff_block"]),
            ("TransformerDecoderLayer", DECODE, ["_sa_block", "_mha_block", "_ff_block"]),
        ]
        for method in methods
        for norm_first in (False, True)
    ],
    *[
        (
            "TransformerEncoderLayer",
            "forward",
            f"TransformerEncoder(Mine(4, 2, 8, batch_first=True), 1)(x(2, 3, 4), {mask})",
        )
        for mask in ("causal", "causal.T")
    ],
    *[
        (base, "reset_parameters", f"Mine({sizes})")
        for sizes, bases in [
            ("2", "BatchNorm3d InstanceNorm2d LayerNorm PReLU RMSNorm"),
            ("2, 2", "Linear Embedding GroupNorm LSTM GRUCell"),
            ("2, 2, 2", "Bilinear Conv3d ConvTranspose1d"),
        ]
        for base in bases.split()
    ],
    ("ReLU", "_apply", "Sequential(Mine()).to('cpu').cpu()"),
    ("ReLU", "train", "Sequential(Mine()).eval()"),
    ("ReLU", "_get_name", "repr(Sequential(Mine()))"),
    ("ReLU", "extra_repr", "repr(Sequential(Mine()))"),
    ("ReLU", "children", "Mine().eval().apply(id).cpu()"),
    ("ReLU", "named_modules", "[*Mine().modules(), *Sequential(Mine()).parameters()]"),
    ("ReLU", "named_parameters", "Mine().zero_grad()"),
    ("ReLU", "_named_members", "[*Mine().buffers(), *Mine().parameters(), *Mine().children()]"),
    ("ReLU", "register_parameter", ASSIGN.format("Parameter(x(1)), None")),
    ("ReLU", "register_buffer", ASSIGN.format("Buffer(x(1)), x(2), None")),
    ("ReLU", "add_module", "Mine().register_module('a', ReLU())"),
    ("ParameterList", "__setitem__", "Mine([x(1)]).append(x(2))"),
    ("ParameterList", "__getitem__", "[*Mine([x(1), x(2)])[1:]]"),
    ("ParameterDict", "__setitem__", "Mine({'b': x(1), 'a': x(2)}).setdefault('c')"),
    ("Sequential", "add_module", "Mine(ReLU()).extend([ReLU()])"),
    ("Sequential", "append", "Mine(ReLU()).extend([ReLU()])"),
    ("Sequential", "forward", "Mine(ReLU(), Tanh())[1:](x(2))"),
    ("ModuleList", "extend", "Mine([ReLU()]).append(ReLU())"),
    ("ModuleDict", "__delitem__", "Mine({'a': ReLU()}).pop('a')"),
]


@pytest.mark.parametrize(("base", "method", "use"), CALLED)
def test_an_override_gets_pytorchs_calls(base, method, use):
    ours, theirs = (calls_of(library, base, method, use) for library in (tt, torch))
    assert theirs
    assert ours == theirs


CHANGED = [
    ("Conv2d(2, 2, 3)", "m.stride, m.padding, m.dilation = (2, 1), 2, (2, 2)", "x(1, 2, 5, 5)"),
    ("Conv1d(2, 2, 3, padding=1)", "m.padding_mode = 'circular'", "x(1, 2, 5)"),
    ("Conv1d(2, 2, 3, padding_mode='reflect')", "m.groups = 2", "x(1, 4, 5)"),
    ("ConvTranspose1d(2, 2, 3)", "m.stride, m.output_padding = (2,), (1,)", "x(1, 2, 5)"),
    ("BatchNorm1d(2)", "m.momentum, m.eps = None, 0.5", "x(3, 2)"),
    ("BatchNorm1d(2)", "m.track_running_stats = False", "x(3, 2)"),
    ("BatchNorm1d(2)", "m.num_batches_tracked = None", "x(3, 2)"),
    ("BatchNorm1d(2)", "m.running_mean = m.running_var = None", "x(3, 2)"),
    ("BatchNorm1d(2).eval()", "m.running_mean = m.running_var = None", "x(3, 2)"),
    ("GroupNorm(1, 4)", "m.num_groups = 2", "x(3, 4)"),
    ("InstanceNorm1d(2, track_running_stats=True)", "m.momentum = 0.7", "x(3, 2, 4)"),
    ("InstanceNorm1d(2, track_running_stats=True)", "m.track_running_stats = False", "x(2, 4)"),
    ("ZeroPad1d(1)", "m.padding, m.value = (2, 0), 3.0", "x(3)"),
    ("PairwiseDistance()", "m.norm = 1", "x(2, 3), x(3)"),
    ("Unfold(2)", "m.stride = 2", "x(1, 4, 4)"),
    ("Dropout()", "m.p = 1.0", "x(3)"),
    ("ReLU6()", "m.max_val = 0.5", "x(3)"),
    ("Embedding(3, 2)", "m.max_norm = 0.1", "lib.tensor([1])"),
    ("MaxPool1d(2)", "m.stride, m.return_indices = 1, True", "x(1, 4)"),
    ("Upsample(scale_factor=2)", "m.mode = 'linear'", "x(1, 1, 4)"),
    ("CrossEntropyLoss()", "m.weight, m.reduction = x(2) + 1, 'sum'", "x(1, 2), lib.tensor([1])"),
    ("LSTM(2, 2, 2)", "m.batch_first, m.dropout = True, 1.0", "x(3, 4, 2)"),
    ("MultiheadAttention(4, 1)", "m.num_heads = 2", "*[x(3, 2, 4)] * 3"),
    ("MultiheadAttention(4, 2)", "m.out_proj.forward = None", "*[x(3, 2, 4)] * 3"),
    *[
        ("TransformerEncoderLayer(4, 2, 8, 0.0)", change, "x(3, 2, 4)")
        for change in (
            "m.activation, m.norm_first = lib.tanh, True",
            "m.linear1 = Sequential(m.linear1, Tanh())",
            "m.batch_first = m.self_attn.batch_first = True",
        )
    ],
]


@pytest.mark.parametrize(("layer", "change", "inputs"), CHANGED)
def test_an_option_is_read_at_each_call(layer, change, inputs):
    outcomes = []
    for names in map(names_for, (tt, torch)):
        exec(f"m = filled({layer}); {change}; result = m({inputs})", names)
        outcomes.append(plain([names["result"], names["m"].state_dict()]))
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize(
    ("base", "name"),
    [
        (nn.Module, "_call_impl"),
        (nn.LSTM, "permute_hidden"),
        (nn.GRU, "check_input"),
        (nn.MultiheadAttention, "merge_masks"),
        (nn.Sequential, "_get_item_by_idx"),
    ],
)
def test_an_override_that_would_never_run_is_refused(base, name):
    mixin = type("Mixin", (), {name: print})
    for bases, body in [((base,), {name: print}), ((mixin, base), {})]:
        with pytest.raises(TypeError, match=f"Mine defines {name}, which typedtensor would never"):
            type("Mine", bases, body)


def test_the_result_of_an_override_is_used():
    class Centered(nn.Conv1d):
        def _conv_forward(self, input, weight, bias):
            return super()._conv_forward(input, weight[:1] - 1, None)

    layer, x = Centered(1, 2, 3, padding=1, padding_mode="reflect"), tt.randn(1, 1, 4)
    expected = F.conv1d(F.pad(x, (1, 1), "reflect"), layer.weight[:1] - 1)
    assert layer(x).tolist() == expected.tolist()


def test_apply_reaches_a_subclasss_own_tensors_and_may_spare_others(device):
    class Grid(nn.Linear):
        def _apply(self, fn):
            self.steps = fn(self.steps)
            return self

    model = nn.Sequential(Grid(1, 1))
    model[0].steps = tt.ones(1)
    grid = nn.converted(model, tt.float64).to(device)[0]
    assert (grid.steps.dtype, grid.steps.device.type) == (tt.float64, tt.device(device).type)
    assert (grid.weight.dtype, grid.weight.device.type) == (tt.float32, "cpu")


def test_a_subclass_may_extend_setstate():
    class Cached(nn.ReLU):
        def __setstate__(self, state):
            super().__setstate__(state | {"cache": None})

    assert vars(copy.deepcopy(Cached())) == {"inplace": False, "cache": None}


def test_a_slice_of_a_block_with_its_own_constructor_is_a_plain_chain():
    class Block(nn.Sequential):
        def __init__(self, width):
            super().__init__(nn.Linear(width, width), nn.ReLU())

    assert type(Block(2)[:1]) is nn.Sequential


def test_an_embedding_takes_only_a_weight_that_fits():
    table = tt.ones(3, 2, dtype=tt.float64)
    assert nn.Embedding.from_pretrained(table).weight.dtype is tt.float64
    for sizes, weight in [((3, 2), table), ((2, 3), table.float())]:
        with pytest.raises(ValueError, match="needs a _weight of shape"):
            nn.Embedding(*sizes, _weight=weight)
