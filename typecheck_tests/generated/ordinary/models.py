"""A script's model: a stem, a body and a head, held together in one of the usual ways."""

from dataclasses import dataclass

from typecheck_tests.generated.ordinary.blocks import define_class

PARTS = ("stem", "body", "head")


@dataclass
class Model:
    name: str
    inputs: int
    hidden: int  # the width before the head
    outputs: int
    has_names: bool
    cls: str  # for annotations
    dtype: str = "float32"
    is_open: bool = False  # whether a hook or a branch has a say in the width of its result

    def part(self, part, of=None):
        """How to get at a part, of this model or of another name for it."""
        return f"{of or self.name}{f'.{part}' if self.has_names else f'[{PARTS.index(part)}]'}"

    def key(self, part):
        """Its name among the model's children."""
        return f'"{part if self.has_names else PARTS.index(part)}"'


def _parts(w, inputs, hidden, outputs):
    first = w.width()
    window = w.pick(", 5, padding=2", ", 5, stride=2, padding=2") if w.family.sides else ""
    stem = f"{w.family.cls}({w.slip(inputs)}, {first}{window})"
    return stem, w.blocks[-1](w.slip(first), hidden), w.layer(hidden, outputs)


def _class(w, sizes):
    is_fixed, name = w.chance(0.3), w.name("Net")
    parts = _parts(w, *(sizes if is_fixed else ("inputs", "hidden", "outputs")))
    init = [f"self.{part} = {value}" for part, value in zip(PARTS, parts, strict=True)]
    forward = ["x = self.stem(x)", *w.reveal("x"), "x = self.head(self.body(x))", *w.reveal("x")]
    parameters = "seed: int = 0" if is_fixed else "inputs: int, hidden: int, outputs: int"
    define_class(w, name, "nn.Module", parameters, init, [*forward, "return x"])
    return name, f"{name}()" if is_fixed else f"{name}{sizes}"


def build(w):
    """A model, and the statement that builds it."""
    sizes, form = (w.width(), w.width(), w.width()), w.pick("class", "class", "chain", "named")
    if form == "class":
        cls, call = _class(w, sizes)
    else:
        parts = _parts(w, *sizes)
        pairs = ", ".join(f'("{part}", {value})' for part, value in zip(PARTS, parts, strict=True))
        layers = ", ".join(parts) if form == "chain" else f"OrderedDict([{pairs}])"
        cls, call = "nn.Sequential", f"nn.Sequential({layers})"
    model = Model(w.name("model"), *sizes, has_names=form != "chain", cls=cls)
    return model, f"{model.name} = {call}"
