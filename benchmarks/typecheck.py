"""Time mypy: cold on a model against the same model in PyTorch, and on ever longer files.

Run `python benchmarks/typecheck.py`. Times are CPU seconds of the whole mypy process, which sees
both libraries as installed packages. The runs take turns, so that a busy spell falls on all alike.
"""

import argparse
import ast
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
MODEL = ROOT / "typecheck_tests/models/vit.py"

PLAIN = "[mypy]\nallow_redefinition = true\n"
WITH_PLUGIN = PLAIN + "plugins = typedtensor.mypy_plugin\nshow_traceback = true\n"

HEADER = """\
from typing import Literal as L, TypeVar
import typedtensor.nn.functional as F
from typedtensor import Float32, Shape, Tensor, nn
B = TypeVar("B", bound=int)
T = TypeVar("T", bound=int)
"""
SIGNATURE = """\
def {name}(x0: Tensor[Float32, Shape[B, T, L[{old}]]]) -> Tensor[Float32, Shape[B, T, L[{new}]]]:
"""
# `{i}` marks the names of this block, and `{j}` that of the next one's input.
BLOCK = """\
    b{i}, t{i}, c{i} = x{i}.shape
    qkv{i} = nn.Linear(c{i}, 3 * {new})(x{i}).view(b{i}, t{i}, 3, 4, -1)
    q{i}, k{i}, v{i} = qkv{i}.permute(2, 0, 3, 1, 4).unbind()
    scores{i} = (q{i} @ k{i}.transpose(-2, -1) * 0.25).softmax(-1)
    y{i} = (scores{i} @ v{i}).transpose(1, 2).reshape(b{i}, t{i}, {new})
    mlp{i} = nn.Sequential(nn.Linear({new}, 4 * {new}), nn.GELU(), nn.Linear(4 * {new}, {new}))
    y{i} = y{i} + mlp{i}(y{i})
    x{j} = F.layer_norm(y{i}, ({new},)) - y{i}[:, :1]
"""
BLOCK_LINES = BLOCK.count("\n")


def in_pytorch(source):
    """A model with PyTorch's imports, and `Tensor` for each `Tensor[...]`."""

    class Eraser(ast.NodeTransformer):
        def visit_Subscript(self, node):
            return node.value if ast.unparse(node.value) == "Tensor" else self.generic_visit(node)

    source = ast.unparse(Eraser().visit(ast.parse(source)))
    source = re.sub(r"from typedtensor import .*", "from torch import Tensor, nn", source)
    return source.replace("typedtensor", "torch")


def function(name, widths, *, rebinds=False):
    """A function with a block for each step from one width to the next."""
    numbers = [0 if rebinds else i for i in range(len(widths))]
    steps = zip(numbers, numbers[1:], widths[1:], strict=False)
    return (
        SIGNATURE.format(name=name, old=widths[0], new=widths[-1])
        + "".join(BLOCK.format(i=i, j=j, new=new) for i, j, new in steps)
        + f"    return x{numbers[-1]}\n"
    )


def small_functions(lines):
    count = lines // (BLOCK_LINES + 2)
    return "".join(function(f"block{i}", [8 + 4 * i, 12 + 4 * i]) for i in range(count))


def long_function(lines):
    return function("model", [8 + 4 * i for i in range(lines // BLOCK_LINES)])


def long_rebinding_function(lines):
    # mypy keeps a union of all that a variable has held, so the widths come round again.
    return function("model", [8 << i % 4 for i in range(lines // BLOCK_LINES)], rebinds=True)


LAYOUTS = {
    "Functions of 10 lines": small_functions,
    "One function, new names": long_function,
    "One function, names rebound": long_rebinding_function,
}


def seconds_to_check(folder, source, settings, *, cold):
    """The CPU time of a mypy run that must find nothing wrong. Only the library may be cached."""
    if cold:
        shutil.rmtree(folder / ".mypy_cache", ignore_errors=True)
    (folder / "mypy.ini").write_text(settings)
    (folder / "model.py").write_text(f"{source}# {os.urandom(8).hex()}\n")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", "model.py"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT), "MYPY_CACHE_DIR": ".mypy_cache"},
        capture_output=True,
        text=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def medians(folder, runs, turns, *, cold):
    times = [[seconds_to_check(folder, *run, cold=cold) for run in runs] for _ in range(turns)]
    return [statistics.median(each) for each in zip(*times, strict=True)]


def report_cold(folder, turns):
    source = MODEL.read_text()
    runs = [(source, WITH_PLUGIN), (in_pytorch(source), PLAIN)]
    ours, theirs = medians(folder, runs, turns, cold=True)
    print("| Cold run | typedtensor | PyTorch | Ratio |\n| --- | --: | --: | --: |")
    print(f"| {MODEL.name} | {ours:.1f} s | {theirs:.1f} s | {ours / theirs:.2f} |\n", flush=True)


def report_growth(folder, turns, lengths):
    # With this code on, a clean run also shows that every shape was followed.
    settings = WITH_PLUGIN + "enable_error_code = tensor-unknown\n"
    seconds_to_check(folder, HEADER, settings, cold=True)
    columns = " | ".join(f"{lines:,} lines" for lines in lengths)
    print(f"| Library cached | No lines | {columns} | Cost of a line, last over first |")
    print("| --- |" + " --: |" * (len(lengths) + 2))
    for title, layout in LAYOUTS.items():
        runs = [(HEADER, settings), *((HEADER + layout(lines), settings) for lines in lengths)]
        start, *times = medians(folder, runs, turns, cold=False)
        costs = [(seconds - start) / lines for seconds, lines in zip(times, lengths, strict=True)]
        cells = " | ".join(f"{seconds:.1f} s" for seconds in (start, *times))
        print(f"| {title} | {cells} | {costs[-1] / costs[0]:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("cold", "growth"), help="one of the two tables")
    parser.add_argument("--turns", type=int, default=3, help="runs of each (default: 3)")
    parser.add_argument(
        "--lines",
        type=int,
        nargs="+",
        default=[1000, 3000, 10000],
        help="the lengths of the files (default: 1000 3000 10000)",
    )
    options = parser.parse_args()
    if options.turns < 1 or min(options.lines) < 100:
        parser.error("--turns must be at least 1, and --lines at least 100")
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "growth":
            report_cold(Path(folder), options.turns)
        if options.only != "cold":
            report_growth(Path(folder), options.turns, options.lines)


if __name__ == "__main__":
    main()
