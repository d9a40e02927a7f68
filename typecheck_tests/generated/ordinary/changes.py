"""Changes to a model that is built, and the routes by which a script makes them.

A change is given the name under which it sees the model, and returns its lines.
"""

from typecheck_tests.generated.ordinary.writer import block_of, indented

CHANGES = []


def change(function):
    CHANGES.append(function)
    return function


def _in_dtype(model, call):
    return call if model.dtype == "float32" else f"{call[:-1]}, dtype=tt.{model.dtype})"


@change
def new_head(w, model, it):
    model.outputs = w.width()
    layer, key = _in_dtype(model, w.layer(model.hidden, model.outputs)), model.key("head")
    name = w.name("name")
    by_search = f"""
        for {name}, _ in list({it}.named_children()):
            if {name} == {key}:
                setattr({it}, {name}, {layer})
        """
    return w.pick(
        [f"{model.part('head', it)} = {layer}"],
        [f"setattr({it}, {key}, {layer})"],
        [f"{it}.add_module({key}, {layer})"],
        block_of(by_search),
    )


@change
def new_weight(w, model, it):
    model.outputs, layer = w.width(), w.name("layer")
    sizes = f"{model.outputs}, {w.slip(model.hidden)}{', 1' * w.family.sides}"
    weight = f"nn.Parameter({_in_dtype(model, f'tt.randn({sizes})')})"
    if w.chance(0.3):
        made = w.function("fresh", "t: Tensor", "nn.Parameter", "return nn.Parameter(t)")
        weight = weight.replace("nn.Parameter", made)
    return [
        f"{layer} = {model.part('head', it)}",
        *w.pick(
            [f"{layer}.weight = {weight}", f"{layer}.bias = None"],
            [f"{layer}.weight, {layer}.bias = {weight}, None"],
            [f'setattr({layer}, "weight", {weight})', f'setattr({layer}, "bias", None)'],
            [f'{layer}.register_parameter("weight", {weight})', f"{layer}.bias = None"],
        ),
    ]


@change
def hook(w, model, it):
    first = f"out{w.family.along_features(':1')}"
    result = w.pick(first, f"tt.cat([out, out], {w.family.dim})", "out * 2", "None")
    function = f"lambda module, args, out: {result}"
    if w.chance(0.4):
        function = w.function("hook", "module, args, out", None, f"return {result}")
    added = f"{w.pick(it, model.part('head', it))}.register_forward_hook({function})"
    if w.chance(0.25):
        handle = w.name("handle")
        return [f"{handle} = {added}", f"{handle}.remove()"]
    model.is_open = True
    return [added]


@change
def pre_hook(w, model, it):
    part = w.pick(it, model.part("stem", it), model.part("head", it))
    return [f"{part}.register_forward_pre_hook(lambda module, args: tt.cat([args[0], args[0]]))"]


@change
def visit(w, model, it):
    """Something is done to each module."""
    each, cls = w.name("each"), w.family.cls
    test, action = f"isinstance({each}, {cls})", f"nn.init.normal_({each}.weight, std=0.1)"
    if w.family.sides and w.chance(0.7):
        test += f" and {each}.kernel_size[0] == 5"
        action = f"{each}.{w.pick('stride', 'padding')} = {(3,) * w.family.sides}"
    elif w.chance(0.6):
        test = f"{each} is {model.part('head', it)}"
        action = f"{each}.register_forward_hook(lambda module, args, out: out[:1])"
    lines = [f"if {test}:", f"    {action}"]
    if it not in test and w.chance(0.4):
        visitor = w.function("visit", f"{each}: nn.Module", "None", "\n".join(lines))
        return [f"{it}.apply({visitor})"]
    loop = w.pick(f"{each} in {it}.modules()", f"_, {each} in {it}.named_modules()")
    return [f"for {w.pick(loop, f'{each} in {it}.children()')}:", *indented(lines)]


@change
def new_stem(w, model, it):
    model.inputs, old = w.width(), model.part("stem", it)
    outputs = f"{old}.out_channels" if w.family.sides else f"{old}.out_features"
    layer = _in_dtype(model, f"{w.family.cls}({w.arguments(model.inputs, outputs)})")
    return [w.pick(f"{old} = {layer}", f"setattr({it}, {model.key('stem')}, {layer})")]


def directly(w, model, make):
    return make(model.name)


def by_alias(w, model, make):
    alias, name = w.name("alias"), model.name
    setting = w.pick(
        f"{alias} = {name}",
        f"{alias}, _ = {name}, 0",
        f"{alias} = [{name}][0]",
        f'{alias} = {{"model": {name}}}["model"]',
        f"{alias} = {name}.train()",
    )
    return [setting, *make(alias)]


def by_loop(w, model, make):
    alias = w.name("alias")
    return [f"for {alias} in [{model.name}]:", *indented(make(alias))]


def by_helper(w, model, make):
    lines, parameter = make("net"), f"net: {model.cls}"
    if w.chance(0.3):
        name = w.function("adapted", parameter, model.cls, "\n".join([*lines, "return net"]))
        return [f"{model.name} = {name}({model.name})"]
    name = w.function("adapt", parameter, "None", "\n".join(lines))
    return [w.pick(f"{name}({model.name})", f"functools.partial({name}, {model.name})()")]


def by_closure(w, model, make):
    name = w.name("later")
    return [w.header(name, "", "None"), *indented(make(model.name)), f"{name}()"]


def by_owner(w, model, make):
    name = w.name("Trainer")
    members = [w.header("__init__", f"self, net: {model.cls}", "None"), "    self.net = net"]
    members += [w.header("prepare", "self", "None"), *indented(make("self.net"))]
    w.definitions += [f"class {name}:", *indented(members)]
    return [f"{name}({model.name}).prepare()"]


def by_result(w, model, make):
    """A helper hands the model back."""
    alias, parameter = w.name("alias"), f"net: {model.cls}"
    if w.chance(0.5):
        name = w.function("unwrapped", parameter, model.cls, "return net")
        return [f"{alias} = {name}({model.name})", *make(alias)]
    name = w.function("prepared", parameter, f"tuple[{model.cls}, int]", "return net, 0")
    return [f"{alias}, _ = {name}(net={model.name})", *make(alias)]


def by_callback(w, model, make):
    name = w.function("adapt", f"net: {model.cls}", "None", "\n".join(make("net")))
    each = w.name("action")
    if w.chance(0.5):
        return [f"for {each} in [{name}]:", f"    {each}({model.name})"]
    runner = w.function("run", f"action, net: {model.cls}", "None", "action(net)")
    return [f"{runner}({name}, {model.name})"]


ROUTES = (
    *(directly, directly, by_alias, by_loop, by_helper, by_helper),
    *(by_closure, by_owner, by_result, by_callback),
)
