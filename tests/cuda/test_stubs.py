"""stubs/ says nothing that the installed CuPy does not bear out."""

import ast
import functools
import inspect
import re
from importlib import util
from pathlib import Path

import cupy
import pytest

from tests.cuda.standin import cublas as stand_in_cublas
from tests.cuda.standin.signatures import parsed, signature_of

STUBS = Path(__file__).parents[2] / "stubs"


def declarations(body, path):
    """The dotted path and the node of each public declaration."""
    for node in body:
        name = node.target.id if isinstance(node, ast.AnnAssign) else getattr(node, "name", "_")
        if not name.startswith("_") or name.endswith("__"):
            yield pytest.param((*path, name), node, id=".".join((*path, name)))
        if isinstance(node, ast.ClassDef):
            yield from declarations(node.body, (*path, name))


def declared(file, *path):
    return list(declarations(ast.parse((STUBS / "cupy" / file).read_text()).body, path))


def assert_accepts(signature, stub):
    """Whatever call the stub allows fits the signature, with each argument in the same place."""
    names = [argument.arg for argument in stub.args.args if argument.arg != "self"]
    parameters = [each for each in signature.parameters.values() if each.name != "self"]
    assert [each.name for each in parameters[: len(names)]] == names
    keywords = {argument.arg: None for argument in stub.args.kwonlyargs}
    required = names[: len(names) - len(stub.args.defaults)]
    signature.replace(parameters=parameters).bind(*required, **keywords)


def test_every_stub_file_is_checked():
    files = {
        path.relative_to(STUBS / "cupy").as_posix() for path in (STUBS / "cupy").rglob("*.pyi")
    }
    assert files == {
        "__init__.pyi",
        *(f"cuda/{name}.pyi" for name in ("__init__", "cublas", "driver", "runtime")),
        *(f"lib/{name}.pyi" for name in ("__init__", "stride_tricks")),
    }


@pytest.mark.parametrize(
    ("path", "node"),
    declared("__init__.pyi")
    + declared("cuda/__init__.pyi", "cuda")
    + declared("cuda/driver.pyi", "cuda", "driver")
    + declared("cuda/runtime.pyi", "cuda", "runtime")
    + declared("lib/stride_tricks.pyi", "lib", "stride_tricks"),
)
def test_declaration(path, node):
    owner = functools.reduce(getattr, path[:-1], cupy)
    member = getattr(owner, path[-1])
    if isinstance(node, ast.ClassDef):
        assert inspect.isclass(member)
    elif inspect.isclass(owner) and (isinstance(node, ast.AnnAssign) or node.decorator_list):
        assert inspect.isdatadescriptor(member)
    elif isinstance(node, ast.AnnAssign):
        assert type(member).__name__ == node.annotation.id
    else:
        assert_accepts(signature_of(owner if node.name == "__init__" else member), node)


@pytest.mark.parametrize(("path", "node"), declared("cuda/cublas.pyi"))
def test_cublas_declaration(path, node):
    """The module does not load without cuBLAS, but its names and signatures are in its file."""
    binary = Path(util.find_spec("cupy_backends.cuda.libs.cublas").origin).read_bytes()
    (name,) = path
    assert hasattr(stand_in_cublas, name)
    if isinstance(node, ast.AnnAssign):
        assert name.encode() in binary
    else:
        signature = parsed(re.search(rb"\b%b\(intptr_t.*?\)" % name.encode(), binary)[0].decode())
        assert_accepts(signature, node)
        assert len(signature.parameters) == getattr(stand_in_cublas, name).__code__.co_argcount
