"""Which hooks serve which callee."""

from collections.abc import Callable
from functools import partial
from typing import Final, NamedTuple

from mypy import nodes
from mypy.operators import reverse_op_methods
from mypy.types import CallableType, FunctionLike, Type, get_proper_type
from mypy.typevars import fill_typevars

from typedtensor._rules import distributions as laws
from typedtensor._rules.index import ALIASES, RULES
from typedtensor.mypy_plugin.callees import (
    checkpoints,
    containers,
    data,
    distributions,
    einops,
    functions,
    immutables,
    layers,
    numbers,
    ops,
    parameter_containers,
    transforms,
)
from typedtensor.mypy_plugin.calls import Call, SignatureContext
from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.retyping import additions, variables
from typedtensor.mypy_plugin.source import registrations
from typedtensor.mypy_plugin.source.arrays import NDARRAY
from typedtensor.mypy_plugin.types.reading import layer_rule
from typedtensor.mypy_plugin.types.typetools import (
    LAYER,
    MODULE,
    MODULE_DICT,
    MODULE_LIST,
    PARAMETER_DICT,
    SEQUENTIAL,
    TENSOR,
    has_unknowns,
)


class Route(NamedTuple):
    """A hook that adjusts a callee's signature before mypy checks the call, and one for after."""

    before: Callable[[Notes, SignatureContext], CallableType] | None = None
    after: Callable[[Call], Type] | None = None


AS_DECLARED: Final = Route(after=lambda call: call.declared)


def _by_rule(after: Callable[[Call], Type]) -> Route:
    return Route(ops.loosened, lambda call: call.declared if call.is_indirect else after(call))


def _by_signature(name: str) -> Route:
    return Route(functions.set_aside, partial(functions.check_call, name))


def _for_variable(notes: Notes, ctx: SignatureContext) -> CallableType:
    """A variable may hold a function of einops. Its type does not say which, so it gives `Any`."""
    is_einops = einops.is_its_type(ctx.default_signature)
    return (einops.loosened if is_einops else functions.set_aside)(notes, ctx)


STANDARD: Final = ("builtins.", "typing.", "collections.", "functools.", "dataclasses.", "numpy.")
# The builtins that reach an op through a protocol, where no hook is called.
BUILTINS: Final = {
    "builtins.abs": "abs",
    "builtins.iter": "__iter__",
    "builtins.float": ALIASES["__float__"],
    "builtins.int": ALIASES["__int__"],
    "builtins.bool": ALIASES["__bool__"],
}
_UFUNC: Final = "numpy._typing._ufunc._UFunc_Nin1_Nout1"
_NUMBERS: Final = ("builtins.bool", "builtins.int", "builtins.float", "builtins.complex")
_ARITHMETIC: Final = {
    f"__{side}{name}__" for side in ("", "r") for name in ("add", "sub", "mul", "truediv", "matmul")
}
_BUILDERS: Final = {
    "Parameter": Route(functions.set_aside, ops.check_parameter),
    "Buffer": Route(functions.set_aside, immutables.check_buffer),
    "Sequential": Route(containers.taking_any_list, containers.build_sequential),
    "ModuleList": Route(containers.taking_anything, containers.build_module_list),
    "ModuleDict": Route(containers.taking_anything, containers.build_module_dict),
    "ParameterList": Route(parameter_containers.loosened, parameter_containers.build_list),
    "ParameterDict": Route(parameter_containers.loosened),
    "TensorDataset": Route(after=data.build_tensor_dataset),
    "DataLoader": Route(after=data.build_loader),
}
_CHECKPOINTS: Final = {
    "typedtensor.utils.checkpoint.checkpoint": checkpoints.check_checkpoint,
    "typedtensor.utils.checkpoint.checkpoint_sequential": checkpoints.check_checkpoint_sequential,
}
_GROWING: Final = {
    "append": False,
    "insert": False,
    "extend": True,
    "__iadd__": True,
    "__setitem__": False,
}


def _op(name: str, node: nodes.SymbolNode | None, module: str) -> Route | None:
    package, name = module.split(".")[1], ALIASES.get(name, name)
    key = name if package in ("_ops", "_tensor") else f"{package}.{name}"
    rule = RULES.get(key)
    return rule and _by_rule(partial(ops.check_op, key, rule, getattr(node, "type", None)))


def _is_overloaded(node: nodes.Node | None) -> bool:
    return isinstance(node, nodes.OverloadedFuncDef) and not node.is_property


def _concerns_us(node: nodes.Node | None) -> bool:
    typ = getattr(node, "type", None)
    return typ is not None and not _is_overloaded(node) and functions.may_concern_us(typ)


def for_function(fullname: str, node: nodes.SymbolNode | None) -> Route | None:
    """The hooks for a call of a function or a class. `node` is None for a local one."""
    module, _, name = fullname.rpartition(".")
    is_ours = module.startswith("typedtensor.")
    if fullname in BUILTINS:
        return Route(after=partial(ops.check_builtin, BUILTINS[fullname]))
    if fullname in einops.FUNCTIONS:
        return Route(einops.loosened, partial(einops.check_call, name))
    if fullname in _CHECKPOINTS:
        return Route(after=_CHECKPOINTS[fullname])
    if fullname in transforms.HOOKS:
        return Route(after=transforms.HOOKS[fullname])
    if fullname in additions.HOOKS:
        return Route(after=additions.HOOKS[fullname])
    if not isinstance(node, nodes.TypeInfo):
        if is_ours and name == "converted":
            return Route(after=layers.convert_model)
        if fullname == f"{distributions.PACKAGE}kl.kl_divergence":
            return _by_rule(partial(distributions.check_call, name, laws.kl_divergence))
        if module == "typedtensor.nn.init" and name.endswith("_"):
            return Route(functions.set_aside, partial(immutables.check_initializer, name))
        if is_ours and (route := _op(name, node, module)):
            return route
        if node is None or (isinstance(node, nodes.Var) and einops.is_its_type(node.type)):
            return Route(_for_variable, partial(functions.check_call, name))
        return _by_signature(name) if _concerns_us(node) else None
    if rule := layer_rule(node):
        return _by_rule(partial(layers.check_constructor, rule))
    if law := distributions.constructor_rule(node):
        return _by_rule(partial(distributions.check_call, name, law))
    if is_ours and name in _BUILDERS:
        return _BUILDERS[name]
    constructor = node.get_method("__new__" if node.is_named_tuple else "__init__")
    concerns_us = (
        node.has_base(MODULE)
        or _concerns_us(constructor)
        or functions.may_concern_us(fill_typevars(node))
    )
    return _by_signature(name) if concerns_us and not _is_overloaded(constructor) else None


def _for_number(info: nodes.TypeInfo, name: str) -> Route | None:
    if info.fullname == "builtins.float" and name in ("__pow__", "__rpow__"):
        return Route(after=numbers.real_power)
    if info.fullname == "builtins.int" and name == "__pow__":
        return Route(after=numbers.integer_power)
    if info.fullname == _UFUNC and name == "__call__":
        return Route(after=numbers.real_ufunc)
    if info.fullname == NDARRAY and name in _ARITHMETIC:
        return Route(after=numbers.refuse_array)
    takes_anything = info.fullname in _NUMBERS and name in ("__eq__", "__ne__")
    takes_arrays = info.has_base("numpy.generic") and reverse_op_methods.get(name) in ALIASES
    if takes_anything or takes_arrays:
        return Route(after=partial(numbers.yield_to_tensor, name))
    return None


def _reached(info: nodes.TypeInfo, name: str) -> tuple[str, nodes.TypeInfo | None]:
    """The method that does a call's work, and its class."""
    owner = info.get_containing_type_info(name)
    if name == "__call__" and owner and owner.fullname in (MODULE, LAYER):
        return "forward", info.get_containing_type_info("forward")
    return name, owner


def method(info: nodes.TypeInfo, name: str) -> nodes.SymbolNode | None:
    """The definition that a call of a method reaches."""
    name, owner = _reached(info, name)
    return owner.names[name].node if owner else None


def may_give_any(callee: nodes.SymbolNode | None) -> bool:
    """Whether it is a function whose result is not annotated, or only in part."""
    function = callee.func if isinstance(callee, nodes.Decorator) else callee
    if not isinstance(function, nodes.FuncDef):
        return False
    return not isinstance(function.type, CallableType) or has_unknowns(function.type.ret_type)


def for_method(info: nodes.TypeInfo, name: str) -> Route | None:
    """The hooks for a call of a method on an instance of a class."""
    name, owner = _reached(info, name)
    if owner is None:
        return None
    if name in _GROWING and info.fullname in ("builtins.list", "builtins.dict", MODULE_LIST):
        return Route(partial(variables.widen_container, takes_many=_GROWING[name]))
    if info.fullname.startswith(STANDARD):
        return _for_number(info, name)
    node = owner.names[name].node
    if owner.fullname.startswith("typedtensor."):
        if info.has_base(TENSOR):
            return _op(name, node, owner.module_name)
        if name in registrations.METHODS and info.has_base(MODULE):
            return Route(after=additions.register)
        if name == "forward" and (layer := next(filter(layer_rule, info.mro), None)):
            return _by_rule(partial(layers.check_forward, layer.fullname))
    if owner.fullname == distributions.DISTRIBUTION and name in laws.METHODS:
        return _by_rule(partial(distributions.check_call, name, laws.METHODS[name]))
    if owner.fullname == PARAMETER_DICT and name in ("update", "__or__", "__ior__"):
        return Route(parameter_containers.expecting_a_dict)
    if owner.fullname == SEQUENTIAL and name == "forward":
        return _by_rule(containers.check_sequential)
    if owner.fullname == SEQUENTIAL and name == "__getitem__":
        return Route(after=containers.index_sequential)
    if owner.fullname == MODULE_DICT and name == "__getitem__":
        return Route(after=containers.index_module_dict)
    if _is_overloaded(node) or not isinstance(
        get_proper_type(getattr(node, "type", None)), FunctionLike
    ):
        return None
    if _concerns_us(node) or functions.may_concern_us(fill_typevars(info)):
        return _by_signature(info.name if name in ("forward", "__call__") else name)
    return None
