"""What the parts of one ordinary program share: its names, its definitions and its kind of layer.

A program is right by construction, for all sizes and on every path, since each part is told the
width that it gets. A place where one edit would make it wrong is written «wrong¦right».
"""

import textwrap
from collections import Counter
from typing import NamedTuple


class Family(NamedTuple):
    """The layer that a model is made of, and where its inputs have their features."""

    cls: str
    sides: int
    norms: tuple[str, ...]

    @property
    def dim(self):
        return 1 if self.sides else -1

    def along_features(self, part):
        """A subscript that takes a part of the features."""
        return f"[:, {part}]" if self.sides else f"[..., {part}]"


DENSE = Family("nn.Linear", 0, ("nn.LayerNorm({})", "nn.RMSNorm({})"))
FAMILIES = (
    DENSE,
    DENSE,
    Family("nn.Conv1d", 1, ("nn.BatchNorm1d({})", "nn.GroupNorm(1, {})")),
    Family("nn.Conv2d", 2, ("nn.BatchNorm2d({})", "nn.GroupNorm(1, {})")),
)


def lines_of(text):
    return [line for line in text.splitlines() if line.strip()]


def indented(lines):
    return [f"    {line}" for line in lines]


def block_of(text):
    """The lines of a triple-quoted piece of code."""
    return lines_of(textwrap.dedent(text))


class Writer:
    def __init__(self, random):
        self.random, self.family = random, random.choice(FAMILIES)
        self.definitions = []
        # For each class or factory so far, what writes a call of it for two widths.
        self.blocks = []
        self._names = Counter()
        self._annotated = random.choice((0, 0.5, 1, 1))

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def width(self):
        return self.random.randint(2, 12)

    def name(self, stem):
        self._names[stem] += 1
        return f"{stem}{self._names[stem]}"

    def header(self, name, parameters, result):
        """A `def` line, with all of its annotations or none."""
        if self.chance(self._annotated):
            return f"def {name}({parameters}){f' -> {result}' if result else ''}:"
        bare = [each.split(" = ") for each in parameters.split(", ")]
        bare = ["=".join([first.partition(":")[0], *default]) for first, *default in bare]
        return f"def {name}({', '.join(bare)}):"

    def function(self, stem, parameters, result, body):
        """Define a function, and return its name."""
        name = self.name(stem)
        self.definitions += [self.header(name, parameters, result), *indented(block_of(body))]
        return name

    def slip(self, size):
        """A size that may be got wrong."""
        if "«" in str(size):
            return size
        wrong = self.pick(f"{size} + 1", f"2 * ({size})", self.width())
        return f"«{wrong}¦{size}»"

    def reveal(self, expression, probability=0.5):
        return [f"reveal_type({expression})"] * self.chance(probability)

    def arguments(self, inputs, outputs):
        """Those of a layer that changes only the width."""
        rest = self.pick(", 1", ", 3, padding=1", ", kernel_size=1") if self.family.sides else ""
        return f"{inputs}, {outputs}{rest}"

    def layer(self, inputs, outputs):
        return f"{self.family.cls}({self.arguments(self.slip(inputs), outputs)})"

    def norm(self, width):
        return self.pick(*self.family.norms).format(self.slip(width))

    def activation(self):
        return self.pick("nn.ReLU()", "nn.GELU()", "nn.Tanh()", "nn.Dropout(0.1)", "nn.Identity()")

    def module(self, inputs, outputs):
        """Anything that takes one width to another."""
        if self.blocks and self.chance(0.5):
            return self.pick(*self.blocks)(self.slip(inputs), outputs)
        return self.layer(inputs, outputs)
