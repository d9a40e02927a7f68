"""Count the tensor locals of some files whose dtype and whole shape mypy knows.

Each assignment inside a function counts once for every name that it sets. A name of type `Any`
counts as a tensor that is not known.
"""

import argparse
import ast
import re
import subprocess
import sys
import tempfile
from pathlib import Path

SETTINGS = "[mypy]\nallow_redefinition = true\nplugins = typedtensor.mypy_plugin\n"


class Revealer(ast.NodeTransformer):
    """Follows each assignment in a function with a `reveal_type` of what it set."""

    def __init__(self) -> None:
        self.inside_function = False

    def reveals(self, *targets: ast.expr) -> list[ast.stmt]:
        names = [
            node
            for target in targets
            for node in ast.walk(target)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id != "_"
        ]
        lines = [f"reveal_type({name.id}), 'line {name.lineno}: {name.id}'" for name in names]
        return ast.parse("\n".join(lines)).body if self.inside_function else []

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer, self.inside_function = self.inside_function, True
        self.generic_visit(node)
        self.inside_function = outer
        return node

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        # Asking about a list that has no items yet would stop mypy from inferring their type.
        is_container = isinstance(node.value, ast.List | ast.Dict)
        return [node] if is_container else [node, *self.reveals(*node.targets)]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> list[ast.stmt]:
        return [node, *self.reveals(node.target)]

    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        node.body[:0] = self.reveals(node.target)
        return node


def tensor_locals(files: list[Path], cache: str | None) -> dict[str, str]:
    """The revealed type of each tensor local, by its file, line and name."""
    sources = {
        file.name: ast.unparse(Revealer().visit(ast.parse(file.read_text()))) for file in files
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, source in {**sources, "mypy.ini": SETTINGS}.items():
            Path(folder, name).write_text(source)
        command = [
            sys.executable,
            "-m",
            "mypy",
            *sources,
            *(["--cache-dir", cache] if cache else []),
        ]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"mypy rejects these files:\n{done.stdout}{done.stderr}")
    found = {}
    for name, line, revealed in re.findall(
        r'^(.+):(\d+): note: Revealed type is "(.*)"$', done.stdout, re.M
    ):
        revealed = re.sub(r"(\w+\.)+(?=\w)", "", revealed)
        if re.match(r"Any$|(Tensor|Parameter|Buffer)\[", revealed):
            label = sources[name].splitlines()[int(line) - 1].split("'")[1]
            found[f"{name}, {label}"] = revealed
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--at-least", type=float, default=0, help="fail below this percentage")
    parser.add_argument("--cache-dir", help="a cache for mypy to use")
    options = parser.parse_args()
    found = tensor_locals(options.files, options.cache_dir)
    unknown = {
        where: typ for where, typ in found.items() if re.search(r"\b(Any|int|object)\b", typ)
    }
    for where, typ in unknown.items():
        print(f"{where} is {typ}")
    share = 100 * (1 - len(unknown) / max(len(found), 1))
    print(
        f"{len(found) - len(unknown)} of {len(found)} tensor locals are fully known ({share:.1f}%)"
    )
    return int(share < options.at_least)


if __name__ == "__main__":
    sys.exit(main())
