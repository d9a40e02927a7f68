"""Which hooks serve which callee."""

from collections.abc import Callable
from functools import partial
from typing import Final, NamedTuple

from mypy import nodes
from mypy.types import CallableType, FunctionLike, Instance, Type, get_proper_type

from typedtensor._rules.registry import OPS
from typedtensor.mypy_plugin import data, layers, ops, signatures, variables
from typedtensor.mypy_plugin.calls import Call, Notes, SignatureContext
from typedtensor.mypy_plugin.conversion import MODULE, TENSOR, is_bound_by, layer_rule, mentions


class Route(NamedTuple):
    """A hook that adjusts a callee's signature before mypy checks the call, and one for after."""

    before: Callable[[Notes, SignatureContext], CallableType] | None = None
    after: Callable[[Call], Type] | None = None


def _by_rule(after: Callable[[Call], Type]) -> Route:
    return Route(lambda _, ctx: ops.loosened(ctx.default_signature), after)


_BUILDERS: Final = {
    "Sequential": Route(after=layers.build_sequential),
    "ModuleList": _by_rule(layers.build_module_list),
    "ModuleDict": _by_rule(layers.build_module_dict),
    "TensorDataset": Route(after=data.build_tensor_dataset),
    "DataLoader": Route(after=data.build_loader),
}


def _by_signature(name: str) -> Route:
    return Route(_set_aside, partial(signatures.check_signature, name))


def _set_aside(notes: Notes, ctx: SignatureContext) -> CallableType:
    signature = ctx.default_signature
    if not (
        signatures.is_about_tensors(signature)
        or (notes.imports_typedtensor and mentions(signature, _is_record_of_sizes))
    ):
        return signature
    notes.signatures[ctx.context] = signature
    return signatures.loosened(signature, notes.writer)


def _is_record_of_sizes(typ: Type) -> bool:
    """Whether a type is a frozen dataclass or a named tuple that is generic in an integer."""
    proper = get_proper_type(typ)
    if not isinstance(proper, Instance):
        return False
    info = proper.type
    frozen = info.is_named_tuple or info.metadata.get("dataclass", {}).get("frozen", False)
    return bool(frozen) and any(is_bound_by(each, "builtins.int") for each in info.defn.type_vars)


def _op(name: str, module: str, written: Type | None) -> Route | None:
    package = module.split(".")[1]
    rule = OPS.get(f"{package}.{name}") or (OPS.get(name) if package in ("_tensor", "nn") else None)
    return rule and _by_rule(partial(ops.check_op, name, rule, written))


def _is_overloaded(node: nodes.SymbolNode | None) -> bool:
    return isinstance(node, nodes.OverloadedFuncDef) and not node.is_property


def for_function(fullname: str, node: nodes.SymbolNode | None) -> Route | None:
    """The hooks for a call of a function or a class. `node` is None for a local one."""
    module, _, name = fullname.rpartition(".")
    if module.startswith("typedtensor."):
        if module == "typedtensor._tensor.signatures" and name.endswith("_op"):
            # With the rules at hand, the generated overloads would only add a second error.
            return Route(after=lambda call: call.ctx.arg_types[0][0])
        if isinstance(node, nodes.TypeInfo):
            if rule := layer_rule(node):
                return _by_rule(partial(layers.check_constructor, rule))
            if name in _BUILDERS:
                return _BUILDERS[name]
        elif route := _op(name, module, getattr(node, "type", None)):
            return route
    if isinstance(node, nodes.TypeInfo):
        generic = node.is_generic() or any(
            base.fullname.startswith("typedtensor.") for base in node.mro
        )
        constructor = node.get_method("__init__")
        takes_tensors = (
            constructor
            and _may_be_about_tensors(constructor)
            or node.is_named_tuple
            and any(map(_may_be_about_tensors, (each.node for each in node.names.values())))
        )
        sized = any(is_bound_by(each, "builtins.int") for each in node.defn.type_vars)
        return (
            _by_signature(name)
            if (takes_tensors or (generic and (sized or node.has_base(MODULE))))
            and not _is_overloaded(constructor)
            else None
        )
    return _by_signature(name) if node is None or _may_be_about_tensors(node) else None


def _may_be_about_tensors(node: nodes.SymbolNode | None) -> bool:
    typ = getattr(node, "type", None)
    if typ is None or _is_overloaded(node):
        return False
    return signatures.is_about_tensors(typ) or mentions(typ, _is_record_of_sizes)


def for_method(info: nodes.TypeInfo, name: str) -> Route | None:
    """The hooks for a call of a method on an instance of a class."""
    if name == "__call__" and (
        info.has_base(MODULE) or info.fullname.startswith("typedtensor.nn.")
    ):
        owner = info.get_containing_type_info(name)
        name = "forward" if owner and owner.fullname.startswith("typedtensor.") else name
    owner = info.get_containing_type_info(name)
    if owner is None:
        return None
    node = owner.names[name].node
    if owner.fullname == "builtins.list" or owner.name == "ModuleList":
        if name in ("append", "insert", "extend", "__iadd__"):
            return Route(
                partial(variables.widen_container, takes_many=name in ("extend", "__iadd__"))
            )
    if owner.fullname == "builtins.float" and name in ("__pow__", "__rpow__"):
        return Route(after=ops.real_power)
    if owner.fullname.startswith("typedtensor."):
        if info.has_base(TENSOR):
            return _tensor_method(owner, name, node)
        if name == "forward" and (
            layer := next((base for base in info.mro if layer_rule(base)), None)
        ):
            return _by_rule(partial(layers.check_forward, layer.fullname))
        if owner.name == "Sequential" and name in ("forward", "__getitem__"):
            return (
                _by_rule(layers.check_sequential)
                if name == "forward"
                else Route(after=layers.index_sequential)
            )
    label = info.name if name in ("forward", "__call__") else name
    sized = any(is_bound_by(each, "builtins.int") for each in info.defn.type_vars)
    wanted = _may_be_about_tensors(node) or (
        (
            sized
            or info.is_protocol
            and info.is_generic()
            and owner.fullname.startswith("typedtensor.")
        )
        and not _is_overloaded(node)
    )
    is_callable = isinstance(get_proper_type(getattr(node, "type", None)), FunctionLike)
    return _by_signature(label) if wanted and is_callable else None


def _tensor_method(owner: nodes.TypeInfo, name: str, node: nodes.SymbolNode | None) -> Route | None:
    written = get_proper_type(getattr(node, "type", None))
    if not isinstance(written, FunctionLike):
        return None
    # A method is its op under another name: `__add__` is `add`.
    op = (written.items[0].name or name).partition(" of ")[0]
    return _op(op, owner.module_name, written)
