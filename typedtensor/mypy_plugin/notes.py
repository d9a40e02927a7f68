"""What the plugin remembers about the module that mypy is checking."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from mypy import nodes
from mypy.nodes import Expression
from mypy.types import Instance, Type

from typedtensor._rules.dtypes import DType
from typedtensor._rules.sizes.divisibility import Division
from typedtensor.mypy_plugin.adapter import Checker, ErrorInfo, subexpressions
from typedtensor.mypy_plugin.analysis.refinement import refined
from typedtensor.mypy_plugin.analysis.session import Analysed
from typedtensor.mypy_plugin.source.alterations import Alterations
from typedtensor.mypy_plugin.source.attributes import is_self
from typedtensor.mypy_plugin.source.conditions import Conditions
from typedtensor.mypy_plugin.source.evaluation import Evaluator
from typedtensor.mypy_plugin.source.flow import Flow, Place
from typedtensor.mypy_plugin.source.registrations import METHODS
from typedtensor.mypy_plugin.types.signatures import Signature
from typedtensor.mypy_plugin.types.typetools import members
from typedtensor.mypy_plugin.types.writing import Writer


class Notes:
    """What the plugin remembers while mypy checks one module."""

    def __init__(self, checker: Checker, analysed: Analysed | None) -> None:
        self.checker, self.analysed = checker, analysed
        self.writer = Writer(checker.modules)
        # The ops and layers themselves take every dtype and ask their rules as they run.
        package = checker.tree.fullname.split(".")[:2]
        self.defines_ops = package[0] == "typedtensor" and package[-1] != "vision"
        # The calls whose types the plugin gave, and which no type context can have blurred.
        self._refined_in: set[nodes.Node] = set()  # functions, classes and the module
        self.answered: set[nodes.Context] = set()
        # A signature as written, from the hook that loosens it to the hook that checks the call.
        self.signatures: dict[nodes.Context, Signature] = {}
        # For each function, the statements that cannot run unless a division is even.
        self.even_divisions: dict[object, dict[Division, set[Place]]] = defaultdict(dict)
        # The types of the ops' parameters, as they are once the rule is left to object.
        self.loosened: dict[tuple[Type, Sequence[Type]], Type] = {}
        # An expression's dtype for each member of a TypeVar, where its type cannot say that.
        self.promotions: dict[tuple[nodes.Context, object], Mapping[DType, DType]] = {}

    @cached_property
    def flow(self) -> Flow:
        """Where the module's variables are set."""
        return Flow(self.checker.tree)

    @cached_property
    def alterations(self) -> Alterations:
        """Which models the module changes after building them."""
        return Alterations(self.flow, self.checker.tree.fullname)

    @cached_property
    def conditions(self) -> Conditions:
        """What the module's `if`s and asserts say."""
        return Conditions(self.checker, self.flow)

    @cached_property
    def counted(self) -> list[Expression]:
        """What the module calls `numel` on."""
        everything = subexpressions(self.checker.tree)
        return [e.expr for e in everything if isinstance(e, nodes.MemberExpr) and e.name == "numel"]

    @cached_property
    def registers_members(self) -> bool:
        """Whether the module calls `register_buffer` or its like on anything but `self`."""
        return not self.defines_ops and any(
            isinstance(each, nodes.MemberExpr) and each.name in METHODS and not is_self(each.expr)
            for each in subexpressions(self.checker.tree)
        )

    @cached_property
    def imports_typedtensor(self) -> bool:
        """Whether the module imports anything of ours."""
        names = [
            name
            for each in self.checker.tree.imports
            for name in (
                [n for n, _ in each.ids]
                if isinstance(each, nodes.Import)
                else [getattr(each, "id", "")]
            )
        ]
        return any(name.partition(".")[0] == "typedtensor" for name in names)

    def is_stale(self, model: Expression, typ: Type) -> bool:
        """Whether a model may no longer have the layers that its type was checked with."""
        if self.alterations.is_altered(model):
            return True
        # What a class of the user's says of its `forward` is taken to hold in other files.
        return self.alterations.was_lent(model) and (
            any(
                isinstance(each, Instance) and each.type.fullname.startswith("typedtensor.")
                for each in members(typ)
            )
        )

    def refined(self, typ: Type, node: nodes.Context) -> Type:
        """An expression's type, with its unknowns filled in from following the calls in it."""
        found = refined(typ, node, self.analysed, self.checker) if self.analysed else typ
        if found != typ:
            self._refined_in.add(self.checker.scopes[-1])
        return found

    def may_mislead(self, node: nodes.Context) -> bool:
        """Whether some code has refined types, which hold of every run, and no run reaches it."""
        has_them = self.checker.scopes[-1] in self._refined_in
        return has_them and self.analysed is not None and self.analysed.is_never_reached(node)

    @property
    def last_error(self) -> ErrorInfo | None:
        """What mypy or a hook has last reported in the module."""
        found = self.analysed.findings if self.analysed else ()
        return next((e for e in reversed(self.checker.errors_so_far) if e not in found), None)

    def evaluator(self) -> Evaluator:
        """An evaluator for the statement that mypy is checking."""
        return Evaluator(self.checker, self.flow)
