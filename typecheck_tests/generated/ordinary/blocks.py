"""Classes and factories that take one width to another. Each returns what writes a call of it."""

from typecheck_tests.generated.ordinary.steps import STEPS, Body
from typecheck_tests.generated.ordinary.writer import block_of, indented


def define_class(w, name, base, parameters, init, forward, *, passed="", members=()):
    members = list(members)
    members += [w.header("__init__", f"self, {parameters}", "None")]
    members += indented([f"super().__init__({passed})", *init])
    if forward:
        argument = "input" if base.startswith("nn.") and base != "nn.Module" else "x"
        members += [w.header("forward", f"self, {argument}: Tensor", "Tensor"), *indented(forward)]
    w.definitions += [f"class {name}({base}):", *indented(members)]


def _module(w, parameters, inputs, outputs, flag):
    body = Body(w, inputs, outputs, flag)
    for _ in range(w.pick(1, 1, 2)):
        w.pick(*STEPS)(w, body)
        body.forward += w.reveal("x")
    body.init.append(f"self.out = {w.layer(body.width, outputs)}")
    name = w.name("Block")
    define_class(w, name, "nn.Module", parameters, body.init, [*body.forward, "return self.out(x)"])
    return name


def with_integers(w):
    flag = w.pick(True, False)
    name = _module(w, f"a: int, b: int, flag: bool = {flag}", "a", "b", "flag")
    forms = ("{}, {}", "{}, b={}", f"{{}}, {{}}, flag={not flag}")
    return lambda a, b: f"{name}({w.pick(*forms).format(a, b)})"


def with_dataclass(w):
    config = w.name("Config")
    w.definitions += block_of(f"""
        @dataclass
        class {config}:
            a: int = {w.width()}
            b: int = 0
            flag: bool = {w.pick(True, False)}
            def __post_init__(self) -> None:
                self.b = self.b or self.a
        """)
    name = _module(w, f"config: {config}", "config.a", "config.b", "config.flag")
    forms = (f"{config}({{}}, {{}})", f"replace({config}(flag=True), a={{}}, b={{}})")
    return lambda a, b: f"{name}({w.pick(*forms).format(a, b)})"


def with_dictionary(w):
    name = _module(w, "config: dict", 'config["a"]', 'config["b"]', 'config.get("flag", False)')
    forms = ('{{"a": {}, "b": {}}}', "dict(a={}, b={}, flag=True)")
    return lambda a, b: f"{name}({w.pick(*forms).format(a, b)})"


def derived(w):
    """A subclass of a class that is written for it."""
    base, name = _module(w, "a: int, b: int, flag: bool = True", "a", "b", "flag"), w.name("Child")
    if w.chance(0.5):
        inner = w.width()
        init = [f"self.last = {w.layer(inner, 'b')}"]
        forward = ["x = super().forward(x)", *w.reveal("x"), "return self.last(x)"]
        define_class(w, name, base, "a: int, b: int", init, forward, passed=f"a, {inner}")
    else:
        inputs = "self.out.in_channels" if w.family.sides else "self.out.in_features"
        init = [f"self.out = {w.layer(inputs, 'b')}"]
        define_class(w, name, base, "a: int, b: int", init, [], passed="a, 1, flag=False")
    return lambda a, b: f"{name}({a}, {b})"


def with_class_attribute(w):
    """The base's constructor reads a size that the subclass overrides."""
    base, name = w.name("Base"), w.name("Wide")
    size = w.pick("self.factor", "self.factor * a")
    init = [f"self.up = {w.layer('a', size)}", f"self.down = {w.layer(size, 'b')}"]
    forward = ["x = self.up(x)", "reveal_type(x)", "return self.down(x)"]
    define_class(w, base, "nn.Module", "a: int, b: int", init, forward, members=["factor = 2"])
    w.definitions += [f"class {name}({base}):", "    factor = 3"]
    return lambda a, b: f"{w.pick(base, name, name)}({a}, {b})"


def derived_from_a_layer(w):
    name, form = w.name("Layer"), w.pick("plain", "gated", "chain")
    base, passed, forward = w.family.cls, w.arguments("a", "b"), []
    if form == "gated":
        passed = w.arguments("a", "2 * b")
        forward = ["y = super().forward(input)", *w.reveal("y"), f"return F.glu(y, {w.family.dim})"]
    elif form == "chain":
        base, passed = "nn.Sequential", f"{w.module('a', 'b')}, {w.norm('b')}, {w.activation()}"
    define_class(w, name, base, "a: int, b: int", [], forward, passed=passed)
    return lambda a, b: f"{name}({a}, {b})"


def factory(w):
    hidden = w.pick(w.width(), "a + b", "2 * b")
    listed = f"""
        layers: list[nn.Module] = []
        for n in [{hidden}] * depth + [b]:
            layers += [{w.module("a", "n")}, {w.activation()}]
            a = «a¦n»
        return nn.Sequential(*layers[:-1])
        """
    named = f"""
        layers: OrderedDict[str, nn.Module] = OrderedDict()
        sizes = [a, *({hidden} for _ in range(depth)), b]
        for i, (m, n) in enumerate(zip(sizes[:-1], sizes[1:])):
            layers[f"layer{{i}}"], layers[f"norm{{i}}"] = {w.module("m", "n")}, {w.norm("n")}
        return nn.Sequential(layers)
        """
    grown = f"""
        chain = nn.Sequential()
        while len(chain) < depth:
            chain.append({w.module("a", "a + 1")})
            a += 1
        chain.add_module("last", {w.layer("a", "b")})
        return chain
        """
    repeated = f"""
        inner = [{w.module("b", "b")} for _ in range(depth)]
        return nn.Sequential({w.layer("a", "b")}, *inner)
        """
    body, result = w.pick(listed, named, grown, repeated), w.pick("nn.Module", "nn.Sequential")
    name = w.function("make", "a: int, b: int, depth: int = 1", result, body)
    return lambda a, b: f"{name}({a}, {b}{w.pick('', ', 0', ', depth=2')})"


BLOCKS = (
    *(with_integers, with_integers, with_dataclass, with_dictionary, derived),
    *(with_class_attribute, derived_from_a_layer, factory, factory),
)
