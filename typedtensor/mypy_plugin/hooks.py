"""The plugin class: it answers mypy's questions by name, and keeps the state between them."""

import hashlib
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from mypy import nodes, operators
from mypy.erasetype import erase_typevars
from mypy.options import Options
from mypy.plugin import (
    AnalyzeTypeContext,
    AttributeContext,
    ClassDefContext,
    FunctionContext,
    MethodContext,
    Plugin,
    ReportConfigContext,
)
from mypy.types import CallableType, Type

from typedtensor._rules import load_all
from typedtensor._rules.distributions import PROPERTIES
from typedtensor._rules.index import RULES
from typedtensor.mypy_plugin import annotations
from typedtensor.mypy_plugin.adapter import Annotation, Build, Checker, ErrorInfo, Watcher
from typedtensor.mypy_plugin.analysis.session import Session
from typedtensor.mypy_plugin.callees import (
    containers,
    data,
    distributions,
    einops,
    functions,
    immutables,
    ops,
    routing,
)
from typedtensor.mypy_plugin.callees.routing import Route
from typedtensor.mypy_plugin.calls import Call, SignatureContext
from typedtensor.mypy_plugin.crashes import reported, stop_for
from typedtensor.mypy_plugin.errors import advice, messages
from typedtensor.mypy_plugin.notes import Notes
from typedtensor.mypy_plugin.retyping import additions, members, shapes, variables
from typedtensor.mypy_plugin.source import registrations, swaps
from typedtensor.mypy_plugin.types.typetools import (
    ARITHMETIC,
    BUFFER,
    IMMUTABLE,
    MODULE,
    MODULE_DICT,
    PACKED,
    PARAMETER,
    SHAPE,
    TENSOR,
    blurred,
    unknown_type,
)
from typedtensor.mypy_plugin.types.writing import Writer

_PROPERTIES = ("shape", "T", "H", "mT", "mH", "real", "imag")
_TENSOR_CLASSES = (TENSOR, IMMUTABLE, PARAMETER, BUFFER)
# What the results rest on, beside the rules: the analysis reads some of the library's source.
_READ = ("_advice/*.py", "_analysis/**/*.py", "data/*.py", "nn/**/*.py", "vision/**/*.py")
_NO_ROUTE = Route()
_SETTLED = ("typedtensor.", *routing.STANDARD)  # whose types mypy is not still inferring
_OF_ONE_DTYPE = "typedtensor._typed_tensors."


class TensorPlugin(Plugin):
    """Checks dtypes and shapes by the rules that the ops themselves run."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        folder = Path(__file__).parent
        sources = sorted(
            [
                *map(Path, load_all()),
                *folder.rglob("*.py"),
                *(each for pattern in _READ for each in folder.parent.glob(pattern)),
            ]
        )
        self._version = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
        self._watcher = Watcher(self._is_dropped)
        self._modules_seen: dict[str, nodes.MypyFile] = {}
        self._prepared: nodes.MypyFile | None = None
        self._is_reading_an_alias = False
        self._notes: Notes | None = None
        self._routes: dict[str, Route] = {}  # for the module that those notes are on

    @cached_property
    def _build(self) -> Build:
        try:
            return Build(self)
        except Exception as error:
            stop_for(error)

    @cached_property
    def _session(self) -> Session:
        return Session(self._build)

    def get_additional_deps(self, file: nodes.MypyFile) -> list[tuple[int, str, int]]:
        """None. This is the first hook of a cold run, when the build is quickest to find."""
        self._watch()
        return []

    def set_modules(self, modules: dict[str, nodes.MypyFile]) -> None:
        """Keep mypy's table of modules, which it fills as it goes."""
        super().set_modules(modules)
        self._modules_seen = modules
        self._watch()

    def report_config_data(self, ctx: ReportConfigContext) -> str:
        """Have mypy drop a module's cache when the rules change, or a file that it follows."""
        session = self._session
        with self._guarded(-1):
            return self._version + session.digest_for_cache(ctx.id, ctx.path, is_check=ctx.is_check)
        return uuid.uuid4().hex

    @property
    def _is_needed(self) -> bool:
        return TENSOR.rpartition(".")[0] in self._modules_seen

    def _watch(self) -> None:
        """Watch mypy's errors. Where that starts anew, so does an update of the daemon."""
        errors = self._build.errors
        with reported(errors, -1):
            if self._watcher.watch(errors):
                self._session.refresh()

    def _guarded(self, line: int) -> AbstractContextManager[None]:
        """A context in which a crash becomes a note."""
        return reported(self._build.errors, line)

    def _is_dropped(self, error: ErrorInfo) -> bool:
        with self._guarded(error.line):
            advice.advise(error, self._modules_seen)
            if self._is_needed and (checker := Checker.current()):
                notes = self._notes_for(checker)
                if messages.is_dropped(notes, error):
                    return True
                if notes.analysed:
                    notes.analysed.findings.notice(error, notes.flow.statements.get(error.line))
        return False

    def _notes_for(self, checker: object) -> Notes:
        if self._notes is None or not self._notes.checker.wraps(checker):
            self._watch()
            self._routes.clear()
            wrapped = Checker(checker)
            self._notes = Notes(wrapped, self._session.modules.get(wrapped.tree.fullname))
            einops.erase_where_passed_on(self._notes)
        return self._notes

    def _current_notes(self) -> Notes | None:
        checker = Checker.current()
        return None if checker is None else self._notes_for(checker)

    def _prepare(self, module: nodes.MypyFile) -> None:
        """Get a module ready for mypy, at the first sign that it handles tensors."""
        if module is not self._prepared and not module.fullname.startswith("typedtensor."):
            self._prepared = module
            swaps.make_simultaneous(module.defs)

    def get_customize_class_mro_hook(
        self, fullname: str
    ) -> Callable[[ClassDefContext], None] | None:
        """Adjust our own classes, and the user's modules, as mypy reads them."""
        if fullname == "typedtensor._typing.Dim":
            return partial(self._adjust_class, annotations.restore_shape)
        if fullname.startswith("typedtensor."):
            return partial(self._adjust_class, _adjust_our_class)
        if self._may_be_a_module(fullname):
            return partial(self._adjust_class, registrations.declare_members)
        return None

    def _adjust_class(
        self, adjust: Callable[[ClassDefContext], None], ctx: ClassDefContext
    ) -> None:
        with self._guarded(ctx.cls.line):
            adjust(ctx)

    def _may_be_a_module(self, fullname: str) -> bool:
        """Only one plugin gets a class, so this claims no more than it must."""
        if not self._is_needed or fullname.startswith(routing.STANDARD):
            return False
        symbol = self.lookup_fully_qualified(fullname) if "." in fullname else None
        if symbol and isinstance(symbol.node, nodes.TypeInfo):
            return symbol.node.has_base(MODULE)
        return True  # a class inside a function cannot be looked up

    def get_type_analyze_hook(self, fullname: str) -> Callable[[AnalyzeTypeContext], Type] | None:
        """Read shapes and tensor types."""
        if fullname == "builtins.str":  # mypy asks this first of each module, for its `__name__`
            self._begin_module()
            return None
        if not fullname.startswith("typedtensor."):
            return partial(self._analyze, self._read_alias) if self._is_alias(fullname) else None
        writer = Writer(self._modules_seen)
        if fullname == SHAPE:
            return partial(self._analyze, partial(annotations.analyze_shape, writer))
        if fullname in ARITHMETIC:
            return partial(self._analyze, partial(annotations.analyze_arithmetic, writer, fullname))
        if fullname.startswith(_OF_ONE_DTYPE) and fullname.endswith("Tensor"):
            return partial(self._analyze, partial(annotations.as_plain_tensor, writer, fullname))
        if fullname in _TENSOR_CLASSES:
            return partial(self._analyze, partial(annotations.analyze_tensor, writer, fullname))
        return None

    def _is_alias(self, fullname: str) -> bool:
        """Whether a name stands for a type with tensors in it."""
        if self._is_reading_an_alias or not self._is_needed:
            return False
        module, _, name = fullname.rpartition(".")
        symbol = (
            self._modules_seen[module].names.get(name) if module in self._modules_seen else None
        )
        alias = symbol and symbol.node
        return isinstance(alias, nodes.TypeAlias) and annotations.names_tensors(alias)

    def _begin_module(self) -> None:
        with self._guarded(1):
            if module := self._build.starting_module:
                self._watch()
                self._session.begin(module, Writer(self._modules_seen))

    def _read_alias(self, annotation: Annotation) -> Type:
        """As mypy would. The hook is there to learn which module has tensors."""
        self._is_reading_an_alias = True
        try:
            return annotation.as_mypy_reads_it()
        finally:
            self._is_reading_an_alias = False

    def _analyze(self, analyze: Callable[[Annotation], Type], ctx: AnalyzeTypeContext) -> Type:
        with self._guarded(ctx.context.line):
            annotation = Annotation(ctx)
            if module := annotation.module:
                self._prepare(module)
            return analyze(annotation)
        return unknown_type()

    def _route(self, find: Callable[[str], Route | None], fullname: str) -> Route:
        """A callee's hooks. A crash on the way to them is raised again where it has a line."""
        try:
            self._current_notes()  # which must be there before mypy reads the first arguments
            if (route := self._routes.get(fullname)) is None:
                route = find(fullname) or _NO_ROUTE
                if fullname.startswith(_SETTLED):
                    self._routes[fullname] = route
        except Exception as crash:
            return Route(after=partial(_raise, crash))
        return route

    def _function_route(self, fullname: str) -> Route:
        return self._route(self._for_function, fullname) if self._is_needed else _NO_ROUTE

    def _for_function(self, fullname: str) -> Route | None:
        if fullname.startswith(routing.STANDARD) and fullname not in routing.BUILTINS:
            return None
        symbol = self.lookup_fully_qualified(fullname) if "." in fullname else None
        node = symbol.node if symbol else None
        return routing.for_function(fullname, node) or self._if_followed(node)

    def _method_route(self, fullname: str) -> Route:
        return self._route(self._for_method, fullname) if self._is_needed else _NO_ROUTE

    def _for_method(self, fullname: str) -> Route | None:
        owner, _, name = fullname.rpartition(".")
        symbol = self.lookup_fully_qualified(owner) if "." in owner else None
        if symbol is None or not isinstance(info := symbol.node, nodes.TypeInfo):
            return None
        return routing.for_method(info, name) or self._if_followed(routing.method(info, name))

    def _if_followed(self, callee: nodes.SymbolNode | None) -> Route | None:
        """A function of the project whose signature says nothing of tensors may still give one."""
        notes = self._current_notes()
        if not (notes and notes.analysed and routing.may_give_any(callee)):
            return None
        assert callee is not None
        owner = getattr(callee, "info", None)
        name = owner.module_name if owner else callee.fullname.rpartition(".")[0]
        module = self._modules_seen.get(name)
        return routing.AS_DECLARED if module and self._session.defines(module) else None

    def _before(self, route: Route) -> Callable[[SignatureContext], CallableType] | None:
        return route.before and partial(self._adjust, route.before)

    def _adjust(
        self, before: Callable[[Notes, SignatureContext], CallableType], ctx: SignatureContext
    ) -> CallableType:
        with self._guarded(ctx.context.line):
            notes = self._notes_for(ctx.api)
            if not notes.defines_ops:
                return before(notes, ctx)
        return ctx.default_signature

    def _after(self, route: Route) -> Callable[[FunctionContext | MethodContext], Type] | None:
        return route.after and partial(self._answer, route.after)

    def _answer(self, after: Callable[[Call], Type], ctx: FunctionContext | MethodContext) -> Type:
        with self._guarded(ctx.context.line):
            notes = self._notes_for(ctx.api)
            if notes.defines_ops:
                return shapes.as_plain_tuple(notes, ctx.context, ctx.default_return_type)
            is_of_a_batch = isinstance(ctx, MethodContext) and data.is_a_batch(ctx.type)
            if is_of_a_batch or members.calls_altered_model(notes, ctx):
                result = blurred(erase_typevars(ctx.default_return_type))
            else:
                call = Call(ctx, notes)
                result = functions.as_expected_layer(call, after(call))
            result = members.as_state(notes, ctx.context, notes.refined(result, ctx.context))
            result = members.in_any_precision(notes, ctx.context, result)
            notes.answered.add(ctx.context)
            if self._prepared is not notes.checker.tree and variables.holds_ours(result):
                self._prepare(notes.checker.tree)
            variables.before_rebinding(notes, ctx.context, result)
            return result
        return erase_typevars(ctx.default_return_type)

    def get_function_signature_hook(self, fullname: str) -> Any:
        """Loosen a function's signature where the plugin will do the checking."""
        return self._before(self._function_route(fullname))

    def get_function_hook(self, fullname: str) -> Any:
        """Check and type a function's call."""
        if fullname.rpartition(".")[0] == "typedtensor._tensor.signatures":
            # With the rules at hand, the generated overloads would only add a second error.
            return lambda ctx: ctx.arg_types[0][0]
        return self._after(self._function_route(fullname))

    def get_method_signature_hook(self, fullname: str) -> Any:
        """Loosen a method's signature where the plugin will do the checking."""
        return self._before(self._method_route(fullname))

    def get_method_hook(self, fullname: str) -> Any:
        """Check and type a method's call."""
        return self._after(self._method_route(fullname))

    def get_attribute_hook(self, fullname: str) -> Callable[[AttributeContext], Type] | None:
        """Type `x.shape`, `x.T` and their like by their rules."""
        if not self._is_needed or fullname.startswith(routing.STANDARD):
            return None
        with self._guarded(-1):
            return self._attribute_hook(fullname)
        return None

    def _attribute_hook(self, fullname: str) -> Callable[[AttributeContext], Type] | None:
        owner, _, name = fullname.rpartition(".")
        if owner == MODULE_DICT:
            return partial(_typed_attribute, partial(containers.module_dict_attribute, name))
        if owner.startswith(PACKED.rpartition(".")[0]) and name == "data":
            return partial(_typed_attribute, partial(ops.packed_data, Writer(self._modules_seen)))
        if owner == distributions.DISTRIBUTION and name in PROPERTIES:
            return partial(
                self._attribute, partial(distributions.check_call, name, PROPERTIES[name])
            )
        is_weight = owner.startswith("typedtensor.nn.") and name in ("weight", "bias")
        if self._may_be_registered(owner):
            self._prepare_for_attribute(fullname)
            return partial(_typed_attribute, partial(self._registered, name, is_weight=is_weight))
        if is_weight:
            return partial(_typed_attribute, self._weight)
        if not owner.startswith(("typedtensor._tensor.", "typedtensor._ops.")):
            self._prepare_for_attribute(fullname)
            is_record = self._may_be_a_batch(owner)
            return (
                partial(_typed_attribute, partial(data.record_attribute, name))
                if is_record
                else None
            )
        if name in operators.normal_from_reverse_op:
            return partial(_typed_attribute, ops.decline_as_union)
        if name == "requires_grad":
            return partial(self._attribute, ops.check_requires_grad)
        if name == "data":
            return partial(self._attribute, immutables.check_data)
        if name not in _PROPERTIES:
            return None
        return partial(self._attribute, partial(ops.check_op, name, RULES[name], None))

    def _prepare_for_attribute(self, fullname: str) -> None:
        if not (checker := Checker.current()):
            return
        tree = self._notes_for(checker).checker.tree
        symbol = None if tree is self._prepared else self.lookup_fully_qualified(fullname)
        if symbol and symbol.type and variables.holds_ours(symbol.type):
            self._prepare(tree)

    def _may_be_a_batch(self, owner: str) -> bool:
        notes = self._current_notes()
        symbol = self.lookup_fully_qualified(owner) if notes and notes.analysed else None
        return bool(
            symbol and isinstance(symbol.node, nodes.TypeInfo) and data.is_record(symbol.node)
        )

    def _may_be_registered(self, owner: str) -> bool:
        checker = Checker.current()
        return (
            checker is not None
            and self._may_be_a_module(owner)
            and self._notes_for(checker).registers_members
        )

    def _registered(self, name: str, ctx: AttributeContext, *, is_weight: bool) -> Type:
        declared = self._weight(ctx) if is_weight else ctx.default_attr_type
        return additions.attribute(self._notes_for(ctx.api), name, ctx, declared)

    def _weight(self, ctx: AttributeContext) -> Type:
        notes = self._notes_for(ctx.api)
        return (
            ctx.default_attr_type
            if notes.defines_ops
            else members.weight_of_altered_layer(notes, ctx)
        )

    def _attribute(self, check: Callable[[Call], Type], ctx: AttributeContext) -> Type:
        return self._answer(
            check,
            MethodContext(
                ctx.type, [], [], [], [], ctx.default_attr_type, [], ctx.context, ctx.api
            ),
        )


def _adjust_our_class(ctx: ClassDefContext) -> None:
    annotations.let_sizes_join(ctx)
    immutables.restore_methods(ctx)


def _raise(crash: Exception, _: Call) -> Type:
    raise crash


def _typed_attribute(hook: Callable[[AttributeContext], Type], ctx: AttributeContext) -> Type:
    with reported(ctx.api.msg.errors, ctx.context.line):
        return hook(ctx)
    return ctx.default_attr_type
