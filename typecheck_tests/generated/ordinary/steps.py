"""The steps of a module: each adds to `__init__` and to `forward`, and changes the width of `x`."""

from typecheck_tests.generated.ordinary.writer import block_of

STEPS = []


def step(function):
    STEPS.append(function)
    return function


class Body:
    """A class that is being written. Sizes are expressions that hold in its `__init__`."""

    def __init__(self, writer, inputs, outputs, flag):
        self.writer, self.width, self.flag = writer, inputs, flag
        self.dim = writer.family.dim
        self._given = inputs, outputs
        self.init, self.forward = [], []

    def size(self):
        a, b = self._given
        sizes = (a, b, f"2 * {a}", f"{a} + {b}", f"{b} // 2 + 1", f"max({a}, {b})")
        return self.writer.pick(*sizes, f"int({b} * 1.5)", self.writer.width())

    def attribute(self, stem, value):
        name = f"self.{self.writer.name(stem)}"
        self.init.append(f"{name} = {value}")
        return name

    def to(self, outputs):
        """A new child that takes `x` as it is now."""
        return self.attribute("layer", self.writer.module(self.width, outputs))

    def write(self, text, width=None):
        self.forward += block_of(text)
        self.width = self.width if width is None else width

    def reveal(self, name):
        return "".join(self.writer.reveal(name, 0.7))


@step
def projection(w, body):
    size = body.size()
    form = w.pick("{}", "F.relu({})", "{}.tanh()", "F.dropout({}, 0.1, self.training)")
    body.write(f"x = {form.format(f'{body.to(size)}(x)')}", size)


@step
def residual(w, body):
    inner = body.size()
    layers = f"{w.norm(body.width)}, {w.module(body.width, inner)}, {w.activation()}"
    chain = body.attribute("chain", f"nn.Sequential({layers}, {w.layer(inner, body.width)})")
    body.write(f"x = x + {chain}(x)")


@step
def skip_connection(w, body):
    size, skip = body.size(), w.name("skip")
    call = f"{body.to(size)}(x)"
    assignment = w.pick(f"x, {skip} = {call}, x", f"{skip}, x = x, {call}")
    body.write(
        f"""
        {assignment}
        {body.reveal(skip)}
        x = tt.cat([x, {skip}], dim=«0¦{body.dim}»)
        """,
        f"({size} + {body.width})",
    )


@step
def swap(w, body):
    size, u, v = body.size(), w.name("u"), w.name("v")
    body.write(
        f"""
        {u}, {v} = {body.to(body.size())}(x), {body.to(size)}(x)
        {u}, {v} = «{u}, {v}¦{v}, {u}»
        {body.reveal(v)}
        x = {u}
        """,
        size,
    )


@step
def gate(w, body):
    size, name = body.size(), w.name("gate")
    layer = body.to(f"«3¦2» * ({size})")
    body.write(f"x, {name} = {layer}(x).chunk(2, dim={body.dim})\nx = x * {name}.sigmoid()", size)


@step
def list_of_layers(w, body):
    sizes, last, layer = w.name("sizes"), body.size(), w.name("layer")
    body.init.append(f"{sizes} = [{body.width}, {body.size()}, {last}]")
    layers = w.pick(
        f"[{w.module('m', 'n')} for m, n in zip({sizes}, {sizes}[1:])]",
        f"{w.module(f'{sizes}[k]', f'{sizes}[k + 1]')} for k in range(len({sizes}) - 1)",
    )
    body.write(
        f"""
        for {layer} in {body.attribute("layers", f"nn.ModuleList({layers})")}:
            x = {layer}(x)
            {body.reveal("x")}
        """,
        last,
    )


@step
def growth(w, body):
    turns, rate, layer = w.pick(1, 2, 3), w.pick(2, 3), w.name("layer")
    layers = body.attribute("layers", "nn.ModuleList()")
    added = w.layer(f"{body.width} + i * {rate}", rate)
    body.init += [f"for i in range({turns}):", f"    {layers}.append({added})"]
    body.write(
        f"""
        for {layer} in {layers}:
            {body.reveal("x")}
            x = tt.cat((x, {layer}(x)), {body.dim})
        """,
        f"({body.width} + {turns * rate})",
    )


@step
def optional_layer(w, body):
    absent = w.pick("None", "nn.Identity()")
    norm = body.attribute("norm", f"{w.norm(body.width)} if {body.flag} else {absent}")
    body.write(f"if {norm} is not None:\n    " * (absent == "None") + f"x = {norm}(x)")


@step
def width_by_flag(w, body):
    name = w.name("hidden")
    body.init.append(f"{name} = {body.size()} if {body.flag} else {body.size()}")
    body.write(f"x = {body.to(name)}(x)", name)


@step
def branch(w, body):
    inner, size = body.size(), body.size()
    test = w.pick("x.mean() > 0", "self.training", "x.shape[0] > 2", None)
    second = body.attribute("layer", w.layer(inner, size))
    body.write(
        f"""
        if {test or body.attribute("flag", body.flag)}:
            x = {body.to(inner)}(x)
            {body.reveal("x")}
            x = {second}(x)
        else:
            x = {body.to(size)}(x)
        """,
        size,
    )


@step
def choice_by_name(w, body):
    size = body.size()
    options = f'"a": {w.module(body.width, size)}, "b": {w.layer(body.width, size)}'
    layers = body.attribute("options", f"nn.ModuleDict({{{options}}})")
    key = body.attribute("key", f'"a" if {body.flag} else "b"')
    body.write(f"x = {layers}[{key}](x)", size)


@step
def own_parameter(w, body):
    ones = f"tt.ones({w.slip(body.width)}{', 1' * w.family.sides})"
    value = f"nn.Parameter({ones})"
    if w.chance(0.5):
        made = f"return nn.Parameter(tt.ones(n{', 1' * w.family.sides}))"
        value = f"{w.function('gain', 'n: int', 'nn.Parameter', made)}({w.slip(body.width)})"
    body.write(f"x = x * {body.attribute('scale', value)}")


@step
def helper(w, body):
    joined = f"tt.cat([t, -t], {body.dim})"
    if w.chance(0.5):
        name = w.function("mirrored", "t: Tensor", "Tensor", f"return {joined}")
        body.write(f"x = {name}(x)", f"2 * ({body.width})")
    else:
        name, kept = w.function("both", "t: Tensor", None, f"return t, {joined}"), w.name("kept")
        body.write(f"{kept}, x = {name}(x)\n{body.reveal(kept)}", f"2 * ({body.width})")


@step
def heads(w, body):
    size, count, shape = body.size(), w.pick(2, 3), w.name("shape")
    layer = body.to(f"{count} * ({size})")
    if w.family.sides:
        split = f"view({shape}[0], {count}, -1, *{shape}[2:]).mean(«2¦1»)"
    else:
        split = f"reshape(*{shape}[:-1], {count}, -1).sum(«-1¦-2»)"
    body.write(f"{shape} = x.shape\nx = {layer}(x).{split}", size)


@step
def recurrence(w, body):
    cell, state, before = body.to(body.width), w.name("state"), w.name("before")
    body.write(
        f"""
        {state} = {before} = x
        for _ in range({w.pick(0, 1, 2, "x.shape[0]")}):
            {state}, {before} = {cell}({state}) + {before}, {state}
        {body.reveal(before)}
        x = {state}
        """
    )
