"""A wrapped model is checked exactly as the model is."""

import re

import pytest

from tests.support.checker import PRELUDE, revealed_tensors, run_mypy

MODELS = """
from typing import TypeVar
from typedtensor.distributed import DistributedDataParallel

B = TypeVar("B", bound=int)

class Net(nn.Module):
    def forward(
        self, x: Tensor[tt.Float32, Shape[B, L[4]]], *, scale: float = 1
    ) -> Tensor[tt.Float32, Shape[B, L[2]]]:
        raise NotImplementedError

def use(
    good: Tensor[tt.Float32, Shape[L[3], L[4]]],
    wide: Tensor[tt.Float32, Shape[L[3], L[5]]],
    whole: Tensor[tt.Int64, Shape[L[3], L[4]]],
) -> None:
    net = wrap(Net())
    layer = wrap(nn.Linear(4, 2))
    chain = wrap(nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2)))
    as_module: nn.Module = net
    as_layer: nn.Layer[Tensor[tt.Float32, Shape[L[3], L[4]]], Tensor] = net
    reveal_type(net(good, scale=2))
    reveal_type(net.eval().forward(good))
    reveal_type(layer(good))
    reveal_type(chain(good))
    reveal_type(inner(net))
    net(wide)
    net(whole)
    net(good, scael=2)
    layer(wide)
    chain(wide)
"""


@pytest.mark.parametrize("plugin", [True, False])
def test_mypy_says_of_the_wrapper_what_it_says_of_the_model(tmp_path, library_cache, plugin):
    for name, wrap, inner in [
        ("bare", "", r"\1"),
        ("wrapped", "DistributedDataParallel", r"\1.module"),
    ]:
        text = re.sub(r"inner\((\w+)\)", inner, MODELS.replace("wrap", wrap))
        (tmp_path / f"{name}.py").write_text(PRELUDE + text)
    folder = library_cache if plugin else tmp_path
    messages = run_mypy(folder, tmp_path / "bare.py", tmp_path / "wrapped.py", plugin=plugin)
    bare, wrapped = (
        [
            (each.line, each.severity, each.text.replace(f"{name}.", ""))
            for each in messages
            if each.file == f"{name}.py"
        ]
        for name in ("bare", "wrapped")
    )
    assert wrapped == bare
    lines = (PRELUDE + MODELS).splitlines()
    refused = {lines[line - 1].strip() for line, severity, _ in bare if severity == "error"}
    of_shape = {"net(wide)", "layer(wide)", "chain(wide)"} if plugin else set()
    assert refused == {"net(whole)", "net(good, scael=2)", *of_shape}
    assert revealed_tensors(bare[0][2]) == [("Float32", (3, 2) if plugin else None)]
