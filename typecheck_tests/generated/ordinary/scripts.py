"""Whole programs: a few blocks, a model made of them, and a script that uses and changes it."""

import re
import sys
import traceback
import typing
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from unittest import mock

import typedtensor as tt
from typecheck_tests.generated.ordinary import changes, models
from typecheck_tests.generated.ordinary.blocks import BLOCKS
from typecheck_tests.generated.ordinary.writer import Writer, block_of, indented

# As with the README's settings, which are not strict.
SETTINGS = (
    "# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-calls, allow-any-generics, "
    "no-warn-return-any, enable-error-code=tensor-suspicious"
)
IMPORTS = {
    "argparse.": "import argparse",
    "copy.": "import copy",
    "functools.": "import functools",
    "sys.": "import sys",
    "OrderedDict": "from collections import OrderedDict",
    "@dataclass": "from dataclasses import dataclass, replace",
    "reveal_type": "from typing import reveal_type",
    "tt.": "import typedtensor as tt",
    "F.": "import typedtensor.nn.functional as F",
    "nn.": "from typedtensor import Tensor, nn",
}
COMMAND_LINES = ([], ["--other", "--batch", "5"])
SLIP = re.compile("«([^«»]*)¦([^«»]*)»")
EDITS_TRIED = 3


@dataclass(frozen=True)
class Script:
    name: str
    source: str
    seed: int
    start: int  # the first line after its classes and helpers
    edited: int | None = None  # the line of its mistake, which at least one run raises on


def run(script, on_reveal):
    """Run it with each command line. Returns what each run raised, and the lines that led there."""
    code, failures = compile(script.source, script.name, "exec"), []

    def reveal_type(value):
        on_reveal(sys._getframe(1).f_lineno, value)

    for number, arguments in enumerate(COMMAND_LINES):
        tt.manual_seed(2 * script.seed + number)
        with (
            mock.patch.object(sys, "argv", [script.name, *arguments]),
            mock.patch.object(typing, "reveal_type", reveal_type),
            tt.no_grad(),
        ):
            try:
                exec(code, {"__name__": "__main__"})
            except Exception as error:
                frames = traceback.walk_tb(error.__traceback__)
                lines = [line for at, line in frames if at.f_code.co_filename == script.name]
                failures.append((error, lines))
    return failures


class Main:
    """The statements of a script."""

    def __init__(self, w):
        self.w, self.lines = w, []
        self.flag, self.batch = (
            w.pick('"--other" in sys.argv', "tt.rand(()) > 0.5"),
            w.pick(2, 3, 4),
        )
        if w.chance(0.25):
            self.flag, self.batch = "args.other", "args.batch"
            self.lines += block_of("""
                parser = argparse.ArgumentParser()
                parser.add_argument("--other", action="store_true")
                parser.add_argument("--batch", type=int, default=2)
                args = parser.parse_args()
                """)
        self.model, building = models.build(w)
        self.lines.append(building)

    def input(self, model):
        w, width = self.w, self.w.slip(model.inputs)
        sizes = [width, *(w.pick(6, 7, 8) for _ in range(w.family.sides))]
        sizes = [self.batch, *([5] if not w.family.sides and w.chance(0.3) else []), *sizes]
        dtype = "«¦, dtype=tt.float64»" if model.dtype == "float64" else ""
        return f"tt.randn({', '.join(map(str, sizes))}{dtype})"

    def call(self, model):
        w, y = self.w, self.w.name("y")
        self.lines += [f"{y} = {model.name}({self.input(model)})", f"reveal_type({y})"]
        if not model.is_open and w.chance(0.4):
            ones = f"tt.ones({w.slip(model.outputs)}{', 1' * w.family.sides})"
            self.lines.append(f"reveal_type({y} * {ones})")
        if w.chance(0.3):
            self.lines.append(f"reveal_type({model.part('stem')}({self.input(model)}))")
        self.lines += w.reveal(f"{model.part('head')}.weight", 0.3)

    def change(self):
        w, model, original = self.w, self.model, None
        if w.chance(0.15):
            original, model.name = replace(model), w.name("model")
            model.dtype = w.pick(model.dtype, "float64")
            converted = f"nn.converted({original.name}, tt.{model.dtype})"
            copy = f"copy.deepcopy({original.name})" if model.dtype == "float32" else converted
            self.lines.append(f"{model.name} = {copy}")
        change = w.pick(*changes.CHANGES)
        lines = w.pick(*changes.ROUTES)(w, model, partial(change, w, model))
        if change is not changes.new_stem and w.chance(0.25):
            lines, model.is_open = [f"if {self.flag}:", *indented(lines)], True
        self.lines += lines
        for each in filter(None, (model, original)):
            self.call(each)

    def shuffle(self):
        """Tensors of different shapes change their names."""
        w = self.w
        a, b, c = (w.name("t") for _ in range(3))
        self.lines.append(f"{a}, {b} = {self.input(self.model)}, tt.ones({w.width()})")
        move = w.pick(
            f"{a}, {b} = {b}, {a}",
            f"{a}, {b} = tt.cat([{a}, {a}], -1), {a}",
            f"({a}, {c}), {b} = ({b}, {a}), {a}[None]",
            f"{a}, *{c}, {b} = {b}, {a}, {a}, {a}.flatten()",
            f"{a} = {b} = {a}[None]",
            f"{b}, {a} = [{a}.double(), {b}]",
        )
        around = w.pick(None, None, f"if {self.flag}:", "for _ in range(2):", "for _ in range(3):")
        self.lines += [around, f"    {move}"] if around else [move]
        self.lines += [f"reveal_type({a})", f"reveal_type({b})"]


def _write(w):
    """The text, and the line on which the script itself starts."""
    for _ in range(w.pick(1, 1, 2)):
        w.blocks.append(w.pick(*BLOCKS)(w))
    main = Main(w)
    if w.chance(0.6):
        main.call(main.model)
    for _ in range(w.pick(1, 1, 2)):
        w.pick(main.change, main.change, main.change, main.shuffle)()
    if not any(line.startswith("y") for line in main.lines):
        main.call(main.model)
    guard = 'if __name__ == "__main__":'
    in_function = [w.header("main", "", "None"), *indented(main.lines), guard, "    main()"]
    lines = w.pick(main.lines, main.lines, [guard, *indented(main.lines)], in_function)
    text = "\n".join([*w.definitions, *lines])
    imports = [line for sign, line in IMPORTS.items() if sign in text]
    return "\n".join([SETTINGS, *imports, text, ""]), 2 + len(imports) + len(w.definitions)


def _with_slip(text, wrong):
    """The text with the right side of each «wrong¦right» but one."""
    return SLIP.sub(lambda each: each[1 if wrong and each.span() == wrong.span() else 2], text)


def generate(seed):
    """The script that a seed stands for."""
    random = Random(seed)
    text, start = _write(Writer(random))
    script = Script(f"script_{seed}.py", _with_slip(text, None), seed, start)
    slips = list(SLIP.finditer(text)) if random.random() < 0.35 else []
    for slip in random.sample(slips, min(len(slips), EDITS_TRIED)):
        line = text.count("\n", 0, slip.start()) + 1
        edited = replace(script, source=_with_slip(text, slip), edited=line)
        errors = [error for error, _ in run(edited, lambda line, value: None)]
        if errors and all(isinstance(each, tt.ShapeError | tt.DTypeError) for each in errors):
            return edited
    return script
