"""Fetching a package, and making a copy of it in which only the imports are changed."""

import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Final

from scripts.outside.models import Package

FOLDER: Final = Path(__file__).parents[2] / ".outside"


def folder_of(package: Package) -> Path:
    return FOLDER / f"{package.name}-{package.version}"


def fetched(package: Package) -> Path:
    """The folder from which the package can be imported as it was published."""
    target = folder_of(package) / "original"
    if not target.exists():
        pins = [f"{package.name}=={package.version}", *package.companions]
        # No dependency comes along, and nothing is built, so none of its code runs yet.
        options = ["--quiet", "--no-deps", "--no-compile", "--only-binary", ":all:"]
        partial = target.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        pip = [sys.executable, "-m", "pip", "install", *options, "--target", str(partial), *pins]
        subprocess.run(pip, check=True)
        partial.rename(target)
    return target


def ported(package: Package) -> Path:
    """The folder from which it can be imported on typedtensor."""
    source, target = fetched(package), folder_of(package) / "ported"
    shutil.copytree(
        source, target, ignore=shutil.ignore_patterns("__pycache__", "*.py"), dirs_exist_ok=True
    )
    for file in source.rglob("*.py"):
        text = with_our_imports(file.read_text(encoding="utf-8"))
        copy = target / file.relative_to(source)
        if not copy.exists() or copy.read_text(encoding="utf-8") != text:  # keeps compiled files
            copy.write_text(text, encoding="utf-8")
    return target


def with_our_imports(source: str) -> str:
    """A program with typedtensor in place of torch in its imports. Every line keeps its number."""
    lines = source.split("\n")
    imports = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Import | ast.ImportFrom)]
    for node in sorted(imports, key=lambda each: -each.col_offset):
        line = lines[node.lineno - 1].encode()  # the offsets count bytes
        start, stop = (
            node.col_offset,
            node.end_col_offset if node.lineno == node.end_lineno else None,
        )
        changed = _changed(node, line[start:stop].decode())
        rest = b"" if stop is None else line[stop:]
        lines[node.lineno - 1] = f"{line[:start].decode()}{changed}{rest.decode()}"
    return "\n".join(lines)


def _changed(node: ast.Import | ast.ImportFrom, text: str) -> str:
    if isinstance(node, ast.ImportFrom):
        text = re.sub(r"^from\s+einops\.layers\.torch\b", "from typedtensor.nn", text)
        return re.sub(r"^from\s+torch\b", "from typedtensor", text)
    names = []
    for alias in node.names:
        path = re.sub(r"^torch\b", "typedtensor", alias.name)
        if path == alias.name or alias.asname:
            names.append(f"{path} as {alias.asname}" if alias.asname else path)
        else:  # `import torch.nn` binds the name `torch`
            names += [*[path] * ("." in path), "typedtensor as torch"]
    return f"import {', '.join(names)}" if "torch" in text else text
