"""Which models a file changes after building them, under any name.

A model's type records the layers that it was built with. Once one is replaced, or has its stride
set, that type is not to be trusted, nor is that of any model which shares the layer.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Final, TypeAlias

from mypy import nodes
from mypy.argmap import map_actuals_to_formals
from mypy.nodes import CallExpr, Expression, IndexExpr, MemberExpr, NameExpr
from mypy.traverser import has_return_statement
from mypy.types import AnyType, CallableType, Instance, ProperType, Type, TypeOfAny, TypeVarType

from typedtensor._rules.layers import LAYERS
from typedtensor.mypy_plugin.adapter import subexpressions
from typedtensor.mypy_plugin.source.attributes import is_self
from typedtensor.mypy_plugin.source.flow import CHANGING, Flow, Place, class_built
from typedtensor.mypy_plugin.source.registrations import Registration, registration
from typedtensor.mypy_plugin.types.reading import field_names, layer_rule, read
from typedtensor.mypy_plugin.types.typetools import (
    MODULE,
    MODULE_DICT,
    MODULE_LIST,
    PARAMETER,
    SEQUENTIAL,
    as_base,
    members,
    mentions,
    unknown_type,
)

# What holds a module: a variable, every attribute of one name, or a class for its `self`.
Holder: TypeAlias = nodes.Var | str | nodes.TypeInfo

# The methods and functions whose results hold the very modules that they were given.
_SHARING_METHODS: Final = {
    *("modules", "named_modules", "children", "named_children", "get_submodule"),
    *("values", "items", "get", "pop", "append", "extend", "insert"),
    *("to", "cpu", "cuda", "train", "eval", "apply", "requires_grad_"),
}
_SHARING_FUNCTIONS: Final = {
    *(f"builtins.{name}" for name in ("list", "tuple", "dict", "iter", "next", "getattr")),
    *(f"builtins.{name}" for name in ("enumerate", "zip", "reversed", "sorted", "filter")),
    *("typing.cast", "collections.OrderedDict", "itertools.chain", "copy.copy"),
}
_CONTAINERS: Final = (SEQUENTIAL, MODULE_LIST, MODULE_DICT)
_TENSORS: Final = ("weight", "bias")
# What shapes depend on, beside the fields of the layers' rules.
_OPTIONS: Final = ("bias_k", "dataset", "batch_size", "batch_sampler", "drop_last", "collate_fn")
_HOOKS: Final = ("register_forward_hook", "register_forward_pre_hook")
_REPLACING: Final = ("set_submodule", "register_parameter")
_PARAMETRIZING: Final = "typedtensor.nn.utils.parametrize.register_parametrization"
_PLAIN: Final = (
    *(nodes.ListExpr, nodes.DictExpr, nodes.OpExpr),
    *(nodes.ListComprehension, nodes.DictionaryComprehension),
)


class Alterations:
    """What one file does to its models."""

    def __init__(self, flow: Flow, module: str) -> None:
        self._flow, self._module = flow, module
        self._options = {name for rule in LAYERS.values() for name in field_names(rule)}
        self._options.update(_OPTIONS)
        self._functions: dict[str, list[nodes.FuncDef]] = defaultdict(list)
        self._annotations: dict[nodes.Var, Type] = {}  # of parameters
        for function in flow.at_exit:
            if isinstance(function, nodes.FuncDef):
                self._functions[function.name].append(function)
                if isinstance(function.type, CallableType):
                    variables = [each.variable for each in function.arguments]
                    self._annotations.update(zip(variables, function.type.arg_types, strict=False))
        # A change to what the key holds may be a change to what each of the values holds.
        self._reaches: dict[Holder, set[Holder]] = defaultdict(set)
        self._changed: set[Holder] = set()
        self._lent: list[tuple[set[Holder], Place]] = []  # to a function in another file
        self._registered: list[tuple[set[Holder], Registration]] = []  # from outside the class
        self._bindings: list[tuple[Expression, Expression]] = []  # each target, and its source
        self._rewired: list[Expression] = []  # changed in a part that the source does not name
        self._conversions: list[Expression] = []  # copied in another dtype
        self._returned: dict[nodes.FuncDef, set[Holder]] = {}
        for node, place in flow.places.items():
            if isinstance(node, nodes.ReturnStmt) and place.functions:
                held = self._holders(node.expr)
                self._returned.setdefault(place.functions[-1], set()).update(held)
        for node, place in flow.places.items():
            self._note(node, place)
        self._changed = self._closure(self._changed) | self._classes_in(self._rewired)
        self._converted = self._classes_in(self._conversions)
        self._lent = [(self._closure(holders), place) for holders, place in self._lent]
        self._registered = [(self._closure(holders), each) for holders, each in self._registered]

    def is_altered(self, model: Expression) -> bool:
        """Whether this file changes the model, a part of it, or a model that it is part of."""
        return bool(self._changed) and not self._changed.isdisjoint(
            self._holders(model, owned=True)
        )

    def is_converted(self, info: nodes.TypeInfo) -> bool:
        """Whether this file makes a copy in another dtype of a model that has such a module."""
        return info in self._converted

    def was_lent(self, model: Expression) -> bool:
        """Whether a function that cannot be read, and may change modules, has had the model."""
        use = self._flow.places.get(model)
        holders = self._holders(model, owned=True) if self._lent else set()
        return use is not None and any(
            not holders.isdisjoint(lent) and _may_follow(use, place) for lent, place in self._lent
        )

    def registrations_of(self, model: Expression, name: str) -> list[Registration]:
        """Those from outside the class that may set an attribute of the model.

        One that writes the name out counts for every model, as it may be reached by any route.
        """
        return [
            each
            for holders, each in self._registered
            if each.name == name or (each.name is None and holders & self._holders(model))
        ]

    def _closure(self, holders: set[Holder]) -> set[Holder]:
        found, pending = set(holders), list(holders)
        while pending:
            new = self._reaches[pending.pop()] - found
            found |= new
            pending += new
        return found

    def _classes_in(self, models: list[Expression]) -> set[Holder]:
        """The classes of the modules that these models are made of, whose methods they run."""
        if not models:
            return set()
        builders: dict[Holder, list[nodes.Node]] = defaultdict(list)
        for target, source in self._bindings:
            for holder in self._holders(target):
                builders[holder].append(source)
        holders = self._closure({holder for each in models for holder in self._holders(each)})
        pending = [*models, *(each for holder in holders for each in builders[holder])]
        seen, found = set(pending), set[Holder]()
        while pending:
            for each in subexpressions(pending.pop()):
                new: list[nodes.Node] = []
                match each:
                    case nodes.RefExpr(node=nodes.TypeInfo() as info) if info.has_base(MODULE):
                        bases = [e for e in info.mro if e.module_name == self._module]
                        found.update(bases)
                        new = [base.defn for base in bases]
                    case nodes.RefExpr(node=nodes.FuncDef() as factory):
                        new = [factory] * (factory in self._flow.at_exit)
                    case NameExpr(node=nodes.Var() as variable):
                        new = builders[variable]
                pending += [node for node in new if node not in seen]
                seen.update(new)
        return found

    def _holders(self, expression: Expression | None, *, owned: bool = False) -> set[Holder]:
        """What holds the modules in a value. With `owned`, `self` does for its attributes."""
        parts: list[Expression] = []
        match expression:
            case NameExpr(node=nodes.Var(is_self=True)):
                place = self._flow.places.get(expression)
                return {each.info for each in place.functions if each.info} if place else set()
            case NameExpr(node=nodes.Var() as variable):
                return {variable}
            case MemberExpr(name=name, expr=owner) if name not in _TENSORS:
                outer = self._holders(owner, owned=owned) if owned or not is_self(owner) else set()
                return {name, *outer}
            case (
                IndexExpr(base=inner)
                | nodes.StarExpr(expr=inner)
                | nodes.AssignmentExpr(value=inner)
                | nodes.ListComprehension(generator=inner)
                | nodes.GeneratorExpr(left_expr=inner)
                | nodes.DictionaryComprehension(value=inner)
            ):
                parts = [inner]
            case nodes.ListExpr(items=items) | nodes.TupleExpr(items=items):
                parts = items
            case nodes.DictExpr(items=pairs):
                parts = [item for _, item in pairs]
            case (
                nodes.ConditionalExpr(if_expr=left, else_expr=right)
                | nodes.OpExpr(op="or", left=left, right=right)
            ):
                parts = [left, right]
            case CallExpr():
                parts = [*_shared_by(expression), *self._handed_back(expression)]
        return {holder for each in parts for holder in self._holders(each, owned=owned)}

    def _handed_back(self, call: CallExpr) -> list[Expression]:
        """The arguments that a function of this file may return, or return a part of."""
        function = call.callee.node if isinstance(call.callee, nodes.RefExpr) else None
        if not (isinstance(function, nodes.FuncDef) and function in self._returned):
            return []
        held = self._returned[function]
        return [e for i, e in _bound(call, function, 0) if function.arguments[i].variable in held]

    def _note(self, node: nodes.Context, place: Place) -> None:
        match node:
            case nodes.AssignmentStmt(lvalues=targets, rvalue=source):
                for target in targets:
                    self._note_assignment(target, source)
                for target in targets[1:]:
                    self._link(targets[0], target)
            case nodes.AssignmentExpr(target=target, value=source):
                self._link(target, source)
            case nodes.ForStmt(index=target, expr=source):
                self._link(target, source)
            case nodes.GeneratorExpr() | nodes.DictionaryComprehension():
                for target, source in zip(node.indices, node.sequences, strict=True):
                    self._link(target, source)
            case nodes.OperatorAssignmentStmt(lvalue=MemberExpr(name=name) as target) if (
                name in self._options
            ):
                self._note_change(target.expr)
            case nodes.OperatorAssignmentStmt(op="+" | "*", lvalue=target, rvalue=added) if (
                isinstance(added, nodes.ListExpr) or self._is_module(added)
            ):
                self._note_resizing(target)
            case nodes.DelStmt(expr=IndexExpr(base=container) | MemberExpr(expr=container)):
                self._note_resizing(container)
            case CallExpr():
                self._note_call(node, place)
                self._note_registration(node)

    def _link(self, target: Expression, source: Expression) -> None:
        """Note that a target shares modules with what it is set to."""
        self._bindings.append((target, source))
        ours, theirs = self._holders(target), self._holders(source)
        # A copy has the changes that were made to the original, but passes none back.
        for holder in self._holders(_copied_by(source)):
            self._reaches[holder] |= ours
        for holder in ours:
            self._reaches[holder] |= theirs
        for holder in theirs:
            self._reaches[holder] |= ours

    def _note_assignment(self, target: Expression, source: Expression) -> None:
        match target:
            case nodes.TupleExpr(items=items) | nodes.ListExpr(items=items):
                sources = source.items if isinstance(source, nodes.TupleExpr) else []
                if len(sources) != len(items):
                    sources = [source] * len(items)
                for item, value in zip(items, sources, strict=True):
                    self._note_assignment(item, value)
                return
            case IndexExpr(base=container):
                self._note_resizing(container)
            case MemberExpr(name=name, expr=owner) if name in _TENSORS:
                if makes_a_parameter(source):
                    self._note_change(owner)
                return
            case MemberExpr(name=name, expr=owner):
                if name in self._options or name == "forward":
                    self._note_part_change(owner)
                elif self._is_module(source):
                    self._note_replacement(owner, name)
        self._link(target, source)

    def _is_module(self, source: Expression | None) -> bool:
        """Whether an expression builds a module, or names one that was built here."""
        match source:
            case NameExpr(node=nodes.Var(is_argument=True) as variable):
                declared = self._annotations.get(variable)
                return declared is None or _may_be_a_module(declared)
            case NameExpr():
                sources = [each.source for each in self._flow.events(source)]
                return any(self._is_module(e) for e in sources if isinstance(e, CallExpr))
            case nodes.ConditionalExpr(if_expr=left, else_expr=right):
                return self._is_module(left) or self._is_module(right)
            case CallExpr(callee=nodes.RefExpr(node=nodes.FuncDef(type=signature))):
                return not isinstance(signature, CallableType) or _may_be_a_module(
                    signature.ret_type
                )
        built = class_built(source)
        return built is not None and built.has_base(MODULE)

    def _note_change(self, model: Expression) -> None:
        if not is_self(model):  # a class's own attributes are followed where they are set
            self._changed |= self._holders(model)

    def _note_part_change(self, layer: Expression) -> None:
        """A layer changes. Under a bare name, it may be any part of the model it came from."""
        self._note_change(layer)
        if isinstance(layer, NameExpr) and not is_self(layer):
            sources = [each.source for each in self._flow.events(layer) if each.rebinds]
            if not (sources and all(isinstance(e, MemberExpr) or class_built(e) for e in sources)):
                self._rewired.append(layer)

    def _note_replacement(self, model: Expression, name: str | None) -> None:
        """A member is set from outside, which the model's own methods will see too."""
        self._note_change(model)
        if not is_self(model):
            if name is None:
                self._rewired.append(model)
            else:
                self._changed.add(name.rpartition(".")[2])

    def _note_resizing(self, container: Expression) -> None:
        """Items come or go. That is followed where the container is built under this name."""
        sources = [each.source for each in self._flow.events_of(container) if each.kind == "set"]
        is_plain = all(isinstance(each, _PLAIN) or _is_none(each) for each in sources)
        is_named = isinstance(container, NameExpr) or (
            isinstance(container, MemberExpr) and is_self(container.expr)
        )
        is_built = is_named and all(isinstance(e, _PLAIN) or class_built(e) for e in sources)
        if not (sources and (is_plain or is_built)):
            self._note_change(container)

    def _note_registration(self, call: CallExpr) -> None:
        if not (isinstance(call.callee, MemberExpr) and (found := registration(call))):
            return
        model = call.callee.expr
        if is_self(model):
            return
        if found.registry == "_modules":
            classes = self._classes(model)
            if classes and all(each.fullname in _CONTAINERS for each in classes):
                return  # that is a resizing
            self._note_replacement(model, found.name)
        self._registered.append((self._holders(model), found))

    def _note_call(self, call: CallExpr, place: Place) -> None:
        match call.callee, call.args:
            case NameExpr(fullname="builtins.setattr" | "builtins.delattr"), [model, key, *_]:
                self._note_setting(model, key)
            case MemberExpr(name=name, expr=model), [key, *_] if name in _REPLACING:
                self._note_setting(model, key)
            case nodes.RefExpr(), [model, *_] if _is_conversion(call):
                self._conversions.append(model)
            case nodes.RefExpr(fullname=name), [model, *_] if name == _PARAMETRIZING:
                if "unsafe" in call.arg_names:  # it may then change a weight's shape
                    self._note_change(model)
            case MemberExpr(name=name, expr=container), _ if name in CHANGING:
                self._note_resizing(container)
            case MemberExpr(name=name, expr=model), [hook, *_] if name in _HOOKS:
                if not self._returns_nothing(hook):
                    self._note_part_change(model)
            case nodes.RefExpr(fullname="functools.partial"), [function, *given]:
                for each in self._definitions(function):
                    pairs = enumerate(given, _receivers(each, function))
                    self._note_function(each, pairs, place)
            case MemberExpr(name="apply", expr=model), [function]:
                for each in self._definitions(function):
                    self._note_function(each, [(_receivers(each, function), model)], place)
            case nodes.RefExpr(node=nodes.TypeInfo() as info), _:
                constructor = info.get_method("__init__")
                if isinstance(constructor, nodes.FuncDef):
                    self._note_function(constructor, _bound(call, constructor, skip=1), place)
            case callee, _:
                for function in self._definitions(callee):
                    bound = _bound(call, function, skip=_receivers(function, callee))
                    self._note_function(function, bound, place)

    def _note_setting(self, model: Expression, key: Expression) -> None:
        name = key.value if isinstance(key, nodes.StrExpr) else None
        if name in _TENSORS or name in self._options:
            self._note_part_change(model)
        else:
            self._note_replacement(model, name)

    def _note_function(
        self, function: nodes.FuncItem, given: Iterable[tuple[int, Expression]], place: Place
    ) -> None:
        if isinstance(function, nodes.LambdaExpr) or function in self._flow.at_exit:
            self._note_parameters(function, given)
        elif not function.fullname.startswith(("typedtensor.", "builtins.")):
            lent = [each for position, each in given if _takes_a_module(function, position)]
            if holders := {holder for each in lent for holder in self._holders(each)}:
                self._lent.append((holders, place))

    def _note_parameters(
        self, function: nodes.FuncItem, given: Iterable[tuple[int, Expression]]
    ) -> None:
        for position, argument in given:
            for parameter in function.arguments[position : position + 1]:
                self._reaches[parameter.variable] |= self._holders(argument)

    def _definitions(self, callee: Expression) -> list[nodes.FuncItem]:
        """The functions that an expression may name."""
        match callee:
            case nodes.LambdaExpr():
                return [callee]
            case nodes.RefExpr(node=(nodes.FuncDef() as function) | nodes.Decorator(func=function)):
                return [function]
            case NameExpr(node=nodes.Var()):
                return self._handed_around
            case MemberExpr(name=name, expr=receiver):
                methods = [each.get_method(name) for each in self._classes(receiver)]
                # A receiver whose class cannot be told may have any method of this file.
                candidates = {*methods, *self._functions[name]}
                return [e for e in candidates if isinstance(e, nodes.FuncDef) and e.info]
        return []

    @cached_property
    def _handed_around(self) -> list[nodes.FuncItem]:
        """The functions of this file that are used as values, which a variable may therefore be."""
        called = {each.callee for each in self._flow.places if isinstance(each, CallExpr)}
        named = [e.node for e in self._flow.places if isinstance(e, NameExpr) and e not in called]
        return [e for e in {*named} if isinstance(e, nodes.FuncDef) and e in self._flow.at_exit]

    def _classes(self, instance: Expression) -> list[nodes.TypeInfo]:
        """The classes that something is built from, or annotated with."""
        variable = instance.node if isinstance(instance, NameExpr) else None
        if isinstance(variable, nodes.Var) and (declared := self._annotations.get(variable)):
            return [each.type for each in members(declared) if isinstance(each, Instance)]
        sources = [instance, *(each.source for each in self._flow.events_of(instance))]
        return [built for each in sources if (built := class_built(each))]

    def _returns_nothing(self, hook: Expression) -> bool:
        """Whether a hook only looks on. One that returns a value replaces an input or a result."""
        if isinstance(hook, nodes.LambdaExpr):
            callee = getattr(hook.expr(), "callee", None)
            return getattr(callee, "name", None) in ("append", "update", "print", "__setitem__")
        is_a_variable = isinstance(getattr(hook, "node", None), nodes.Var)
        functions = [] if is_a_variable else self._definitions(hook)
        return bool(functions) and all(
            not has_return_statement(each)
            if each in self._flow.at_exit
            else isinstance(each.type, CallableType) and read(each.type.ret_type) is None
            for each in functions
        )


def makes_a_parameter(source: Expression) -> bool:
    """Whether an expression may build a new weight, by itself or through a user's function."""
    if isinstance(source, CallExpr) and isinstance(source.callee, nodes.RefExpr):
        if built := class_built(source):
            return built.has_base(PARAMETER)
        return not source.callee.fullname.startswith("typedtensor.")
    return False


def _is_conversion(call: CallExpr) -> bool:
    name = getattr(call.callee, "fullname", "")
    return name.startswith("typedtensor.") and name.endswith(".converted")


def _copied_by(source: Expression) -> Expression | None:
    """The model that an expression makes a deep copy of."""
    match source:
        case CallExpr(callee=MemberExpr(name=name, expr=inner)) if name in _SHARING_METHODS:
            return _copied_by(inner)
        case CallExpr(callee=nodes.RefExpr(fullname=name), args=[model, *_]):
            return model if name == "copy.deepcopy" or _is_conversion(source) else None
    return None


def _is_none(expression: Expression | None) -> bool:
    return isinstance(expression, NameExpr) and expression.fullname == "builtins.None"


def _may_follow(use: Place, event: Place) -> bool:
    """Whether one statement may run after another."""
    share_a_loop = any(frame.is_loop and frame in event.frames for frame in use.frames)
    return use.order >= event.order or share_a_loop or use.functions != event.functions


def _shared_by(call: CallExpr) -> list[Expression]:
    """The expressions whose modules the result of a call may hold."""
    callee = call.callee
    if isinstance(callee, nodes.RefExpr) and callee.fullname in _SHARING_FUNCTIONS:
        return call.args
    if isinstance(callee, nodes.RefExpr) and callee.fullname.startswith("typedtensor.nn.utils."):
        return call.args[:1]  # `weight_norm` and its like return the module that they are given
    if (built := class_built(call)) and built.has_base(MODULE) and not layer_rule(built):
        constructor = built.get_method("__init__")
        if not isinstance(constructor, nodes.FuncDef) or constructor.info.fullname in _CONTAINERS:
            return call.args
        return [each for i, each in _bound(call, constructor, 1) if _takes_a_module(constructor, i)]
    return (
        [callee.expr] if isinstance(callee, MemberExpr) and callee.name in _SHARING_METHODS else []
    )


def _receivers(function: nodes.FuncItem, callee: Expression) -> int:
    """How many parameters are bound before the arguments: one for `self` or `cls`."""
    return int(bool(function.info) and not function.is_static and isinstance(callee, MemberExpr))


def _bound(call: CallExpr, function: nodes.FuncItem, skip: int) -> Iterator[tuple[int, Expression]]:
    """Each argument, with the position of the parameter that it goes to."""
    mapping = map_actuals_to_formals(
        call.arg_kinds,
        call.arg_names,
        function.arg_kinds[skip:],
        function.arg_names[skip:],
        lambda _: unknown_type(),
    )
    for position, arguments in enumerate(mapping, skip):
        yield from ((position, call.args[each]) for each in arguments)


def _takes_a_module(function: nodes.FuncItem, position: int) -> bool:
    signature = function.type
    if not isinstance(signature, CallableType):
        return True
    return any(map(_may_be_a_module, signature.arg_types[position : position + 1]))


def _may_be_a_module(typ: Type) -> bool:
    """A `Layer[In, Out]` can only be called, so it does not count."""

    def is_module(part: ProperType) -> bool:
        if isinstance(part, TypeVarType):
            return as_base(part.upper_bound, MODULE) is not None
        is_unannotated = isinstance(part, AnyType) and part.type_of_any == TypeOfAny.unannotated
        return is_unannotated or (isinstance(part, Instance) and part.type.has_base(MODULE))

    return mentions(typ, is_module)
