"""Each row of the op table matches in ONNX Runtime, or is refused for a reason that is known."""

import dataclasses
import re

import numpy as np
import pytest

import typedtensor as tt
import typedtensor.fft
import typedtensor.linalg
import typedtensor.optim
import typedtensor.special
import typedtensor.vision  # these have ops too
from tests.onnx.files import Code, leaves
from tests.onnx.special import assert_same, special_values
from tests.onnx.unlowered import INNER, LOWERED_IN_PART, SPELLINGS, UNLOWERED
from tests.support.reference import OURS, from_torch
from tests.support.rows import tables
from typedtensor._tensor.registry import COMPOSED, OPS
from typedtensor.onnx import ExportError
from typedtensor.onnx._lowerings import LOWERINGS

ROWS = [
    pytest.param(row, id=f"{name}: {row}")
    for name, rows in tables().items()
    for row in rows
    if row.error is None
]
TOLERANCE = {"float16": 2e-2}

# The exporter's own check of a file must stop no row but these, which ONNX Runtime cannot run.
BEYOND_THE_RUNTIME = {
    "F.conv2d(x, w, b, padding='valid')",  # in float64
    "a.slogdet().logabsdet",  # likewise
    "F.conv_transpose1d(x, w, None, 1, 0, 1, 1, 2)",
    "tt.einsum('...ij,...jk', x, y)",
}
# Here the first dim decides how many results there are, or their ranks, or how long a loop is.
ONE_SIZE_ONLY = (
    r"squeeze|chunk|\bcov\(|corrcoef|\biter\(|proj_size|EntropyOptions|(pad|pack)_sequence"
)
# In these, which zeros an infinity is multiplied by is up to the algorithm. They get only NaN, in
# their first input.
ONLY_NAN = (
    r"(?i)conv|batch_norm|upsampl|grid_sample|interpolate|gru|lstm|nn\.rnn\(|attention|transformer"
    r"|logdet|hfftn"
)
# These add zeros of both signs, or choose between them, in an order that nothing lays down.
ANY_ZERO = r"(?i)pool|norm|einsum|clamp|relu6|attention|max|min"


def inputs_of(row, old=None, new=None):
    """The row's inputs, with the dims of one size given another."""
    inputs = {}
    for name, each in row.inputs.items():
        shape = tuple(new if size == old else size for size in each.shape)
        inputs[name] = from_torch(dataclasses.replace(each, shape=shape).make(name))
    return inputs


def assert_expected(row, refusal):
    if re.match(
        r"cannot export the (input \w+ in BFloat16|(input|result) \S+ in Complex)", refusal
    ):
        return
    assert Code.PLACE in refusal
    if "ONNX Runtime cannot run" in refusal or "as ONNX Runtime's" in refusal:
        assert row.code in BEYOND_THE_RUNTIME, refusal
    elif op := re.match(r"cannot export (\w+) to ONNX", refusal):
        names = {key.rpartition(".")[2] for key in UNLOWERED | LOWERED_IN_PART}
        assert {op[1], op[1].removesuffix("_")} & names, refusal
    else:
        assert re.match(r"cannot export (\w+ (as|in|of|with|without) |Python code)", refusal)


def refusal_of(row, export, size):
    """Export with the dims of one size dynamic. Compare at three sizes, or say why it failed."""
    model = Code(row.code, OURS, row.layer and eval(row.layer, OURS)).eval()
    inputs = inputs_of(row)
    axes = {
        name: {dim: "n" for dim, each in enumerate(x.shape) if each == size}
        for name, x in inputs.items()
    }
    try:
        file = export(model, kwargs=inputs, input_names=list(inputs), dynamic_axes=axes)
    except ExportError as error:
        return str(error)

    def run(*args):
        return model(**dict(zip(inputs, args, strict=True)))

    tolerance = max([1e-4, *(TOLERANCE.get(each.dtype, 0) for each in row.inputs.values())])
    for other in [size] if size is None else [size, 1, size + 3]:
        try:
            run(*inputs_of(row, size, other).values())
        except (IndexError, RuntimeError, ValueError):
            assert other != size
            continue
        if not row.random:
            file.assert_matches(run, *inputs_of(row, size, other).values(), tolerance=tolerance)
    for share in () if row.random else (0.05, 0.3, 1):
        assert_matches_at_special_values(row, file, run, share)
    return None


def assert_matches_at_special_values(row, file, run, share):
    """Put special values in a share of the elements of each input that is no index."""
    random, args = np.random.default_rng(0), []
    for name, tensor in inputs_of(row).items():
        array = tensor.numpy()
        values = special_values(array.dtype, to_be_added=True)
        if re.search(ONLY_NAN, str(row)):
            values = values[:0] if args else values[values != values]
        if values.size and (array.dtype.kind != "i" or row.inputs[name].low < 0):
            chosen = random.random(array.shape) < share
            array = np.where(chosen, random.choice(values, array.shape), array)
        args.append(tt.tensor(array))
    try:
        with tt.no_grad():
            results = [each for each in leaves(run(*map(tt.clone, args))) if each is not None]
    except (ArithmeticError, IndexError, RuntimeError, ValueError):
        return  # such as a division of integers by 0
    if "topk" in row.code:  # which of equal elements it takes is left open
        results = results[:1]
    for found, result in zip(file(*args), results, strict=False):
        assert_same(found, result, signed=not re.search(ANY_ZERO, str(row)))


@pytest.mark.parametrize("row", ROWS)
def test_row(row, export):
    first_size = next((size for each in row.inputs.values() for size in each.shape), None)
    refusal = refusal_of(row, export, first_size)
    if refusal and refusal.startswith("cannot make n dynamic"):
        assert "runs at no other size" in refusal or re.search(ONE_SIZE_ONLY, str(row)), refusal
        refusal = refusal_of(row, export, None)
    if refusal:
        assert_expected(row, refusal)


def test_the_ops_with_no_onnx_form_are_those_listed():
    served = {*LOWERINGS, *(op for op in OPS.values() if COMPOSED in op.traits)}
    unserved = {op.plain.key for op in OPS.values() if served.isdisjoint({op, op.plain})}
    assert unserved - SPELLINGS - INNER == UNLOWERED
