"""Every public name is declared and documented, and the reference is made from them."""

import importlib
from types import SimpleNamespace

import griffe
import pytest
from mkdocs.exceptions import PluginError

import typedtensor as tt
from scripts.manual import pages, public_api
from scripts.manual.reference import PublicNames

SUBMODULES = """
autograd cuda data distributed distributed.nn mypy_plugin nn nn.functional nn.init nn.utils
onnx optim
autograd.function autograd.functional func.flex_attention fft linalg special
nn.utils.parametrizations nn.utils.parametrize nn.utils.rnn
amp backends backends.cuda backends.cudnn backends.mps compiler fx hub jit nn.attention
optim.lr_scheduler utils utils.checkpoint utils.data utils.data.dataloader utils.data.dataset
utils.data.distributed utils.data.sampler
testing train vision vision.datasets vision.models vision.transforms
func distributions distributions.bernoulli distributions.beta distributions.categorical
distributions.constraints distributions.dirichlet distributions.distribution distributions.gamma
distributions.independent distributions.kl distributions.multivariate_normal distributions.normal
distributions.transformed_distribution distributions.transforms distributions.uniform
distributions.utils
"""


def test_no_module_is_public_by_accident():
    intended = {"typedtensor", *(f"typedtensor.{name}" for name in SUBMODULES.split())}
    assert set(public_api.modules()) == intended


@pytest.mark.parametrize("name", public_api.modules())
def test_every_public_name_has_a_docstring(name):
    module = importlib.import_module(name)
    assert module.__doc__
    assert len(set(module.__all__)) == len(module.__all__)
    assert not [
        path for path, each in public_api.everything(name) if not public_api.docstring(each)
    ]


@pytest.fixture(scope="module")
def reference():
    extensions = griffe.load_extensions(PublicNames())
    return griffe.load(
        "typedtensor", search_paths=[public_api.ROOT], extensions=extensions, allow_inspection=False
    )


def test_the_reference_has_all_that_a_tensor_offers(reference):
    x = tt.ones(1, 1, dtype=tt.complex64)
    offered = {name for name in dir(x) if name[0] != "_" and hasattr(x, name)}
    assert offered <= set(reference["Tensor"].members)


@pytest.mark.parametrize(
    ("path", "start"),
    [
        ("neg", "neg(input: Tensor["),
        ("multiply", "multiply(input: Tensor"),
        ("Tensor.retain_grad", "retain_grad() -> None"),
        ("Tensor.add", "add(other: Tensor | Number"),
        ("Tensor.pow_", "pow_(exponent: Tensor | Number) -> Self"),
        ("nn.Linear.__init__", "__init__(in_features: int, out_features: int"),
        ("optim.Warmup.__init__", "__init__(inner: "),
    ],
)
def test_the_reference_gives_signatures_under_public_paths(reference, path, start):
    assert reference[path].canonical_path == f"typedtensor.{path}"
    assert reference[path].signature(return_type=True).startswith(start)


def test_the_reference_gives_each_overload(reference):
    assert [len(each.parameters) for each in reference["no_grad"].overloads] == [0, 1]


def test_a_page_that_lacks_a_name_fails_the_build():
    page = SimpleNamespace(file=SimpleNamespace(src_uri="docs/reference/typedtensor.cuda.md"))
    names = set(tt.cuda.__all__) - {"synchronize"}
    html = "".join(f'<h2 id="typedtensor.cuda.{name}">' for name in names)
    with pytest.raises(PluginError, match=r"lacks typedtensor\.cuda\.synchronize$"):
        pages.on_page_content(html, page)
