"""Settings that come from outside the program: its command line, its files and its environment."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Final

from typedtensor._analysis.facts import devices
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.library import constants
from typedtensor._analysis.registry import models, under
from typedtensor._analysis.state import joins
from typedtensor._analysis.state.objects import (
    MISSING,
    OTHERS,
    Arguments,
    Choice,
    External,
    Given,
    Instance,
    List,
    Test,
)

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_PARSER: Final = "argparse.ArgumentParser"
_FLAGS: Final = {"store_true": False, "store_false": True}


def _source(vm: Interpreter) -> Given:
    """What one call reads."""
    place = vm.frame.place
    key = f"{place.path}:{place.line}:{place.column}:{vm.loads}" if place else str(vm.loads)
    vm.loads += 1
    return Given("settings", key, family=key)


@models(
    *under("json", "load loads"),
    *under("tomllib", "load loads"),
    *under("yaml", "load safe_load full_load"),
    "omegaconf.OmegaConf.load",
    takes_any=True,
)
def _load(vm: Interpreter, arguments: Arguments) -> Value:
    vm.surprises += 1
    return _source(vm)


@models("given.get")
def _get(vm: Interpreter, given: Given, key: Value, default: Value = None) -> Value:
    return vm.subscript(given, key)


@models("given.size")
def _size(vm: Interpreter, given: Given, dim: Value = None) -> Value:
    shape = vm.attribute(given, "shape")
    return shape if dim is None else vm.subscript(shape, dim)


@models("given.change", takes_any=True)
def _change(vm: Interpreter, arguments: Arguments) -> Value:
    vm.set_part(arguments.positional[0], ANYTHING, ANYTHING)
    return vm.forget(*arguments.values)


@models("os.environ.get", "os.getenv")
def _variable(vm: Interpreter, key: Value, default: Value = None) -> Value:
    return vm.guess(default)


@models(_PARSER, takes_any=True)
def _parser(vm: Interpreter, arguments: Arguments) -> Value:
    return ANYTHING if "parents" in arguments.named else vm.instance_of(_PARSER)


@models(*under(_PARSER, "add_argument_group add_mutually_exclusive_group"), takes_any=True)
def _group(vm: Interpreter, arguments: Arguments) -> Value:
    return arguments.positional[0]


@models(f"{_PARSER}.add_subparsers", takes_any=True)
def _subparsers(vm: Interpreter, arguments: Arguments) -> Value:
    return vm.forget(*arguments.values)


@models(f"{_PARSER}.add_argument")
def _add_argument(vm: Interpreter, parser: Instance, *flags: Value, **options: Value) -> Value:
    if not flags or not all(type(each) is str for each in (*flags, options.get("dest", ""))):
        return vm.forget(parser)
    longest = next((each for each in flags if each.startswith("--")), flags[0])
    name = options.get("dest", longest.lstrip("-").replace("-", "_"))
    action, default = options.get("action"), options.get("default", MISSING)
    if type(action) is str and action in _FLAGS:
        default = (_FLAGS[action] if default is MISSING else default,)
    elif type(default) is str and "type" in options:
        default = vm.call(options["type"], default)
    elif default is MISSING or options.get("required") is True or type(default) is tuple:
        default = vm.heap.list(default) if type(default) is tuple else ANYTHING
    vm.heap.write(parser.slots, f"--{name}", default)
    if "nargs" not in options and action is None:
        is_integer = joins.is_same(options.get("type"), External("builtins.int"))
        choices = constants.lowered(options.get("choices"))
        vm.heap.write(parser.slots, f"is {name} an integer", is_integer)
        if isinstance(choices, list | tuple):
            vm.heap.write(parser.slots, f"choices of {name}", tuple(choices))
    return ANYTHING


@models(f"{_PARSER}.set_defaults")
def _set_defaults(vm: Interpreter, parser: Instance, **defaults: Value) -> None:
    for name, default in defaults.items():
        vm.heap.write(parser.slots, f"--{name}", default)


@models(f"{_PARSER}.parse_args")
def _parse(vm: Interpreter, parser: Instance, args: Value = None) -> Value:
    """A trial takes the defaults, since a run with no arguments must work, or one other choice."""
    source, found = _source(vm), dict[str, Value]()
    has_none = args is None or (type(args) is List and not args.items)
    defaults = {k[2:]: v for k, v in parser.slots.named().items() if k.startswith("--")}
    if has_none and (chosen := _another_choice(vm, parser, source, defaults)):
        # It may call for other sizes than the usual ones.
        defaults = {
            k: v if type(v) is tuple or k == "device" else ANYTHING for k, v in defaults.items()
        } | chosen
    for name, default in defaults.items():
        given = source.part(name)
        if parser.slots.get(f"is {name} an integer") is True:
            given = replace(given, kind=int)
        if name == "device" and joins.is_a_device(default):
            default = devices.as_an_option(vm, default)
        if type(default) is tuple:  # a flag, in a tuple to tell it from an option
            found[name] = Test(is_free=True, choice=Choice(given, default=default[0] is True))
        else:
            found[name] = (
                vm.guess(default, given) if has_none and default is not ANYTHING else given
            )
    return vm.instance_of(
        "builtins.object", found | {OTHERS: source} if OTHERS in parser.slots else found
    )


def _another_choice(
    vm: Interpreter, parser: Instance, source: Given, defaults: dict[str, Value]
) -> dict[str, Value]:
    """The option that this trial gives another of its `choices`, if any."""
    for name, default in defaults.items():
        choices = parser.slots.get(f"choices of {name}")
        if vm.trial is None or type(choices) is not tuple or type(default) not in (str, int):
            continue
        for each in choices if name != "device" else ():
            is_other = type(each) is type(default) and each != default
            if is_other and vm.trial.answer(Choice(source.part(name), each), may_turn=True):
                return {name: each}
    return {}


@models(f"{_PARSER}.parse_known_args")
def _parse_known(vm: Interpreter, parser: Instance, args: Value = None) -> Value:
    return _parse(vm, parser, args), ANYTHING
