"""A traced graph in order: comparing it with another, and writing it as an ONNX model."""

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Final, NamedTuple, TypeAlias

import typedtensor
from typedtensor._backend.arrays import DTYPE_OF
from typedtensor._extras import require
from typedtensor.onnx._values import ELEMENT_TYPES, Node, Value

OPSET: Final = 20
_IR_VERSION: Final = 9

# For each dim: its size, its name, or None if it has neither.
Dims: TypeAlias = tuple[int | str | None, ...]


class Port(NamedTuple):
    """An input or an output of the file."""

    name: str
    value: Value
    dims: Dims | None  # None leaves even their number open


class Graph:
    """The nodes that some values need, each after its inputs, with duplicates merged."""

    def __init__(self, outputs: Sequence[Value]) -> None:
        self.nodes: list[Node] = []
        self._numbers: dict[Node, int] = {}
        self._by_key: dict[Hashable, int] = {}
        pending = [value.node for value in reversed(outputs)]
        while pending:  # no recursion, as an unrolled loop is thousands of nodes deep
            node = pending[-1]
            missing = [v.node for v in node.inputs if v is not None and v.node not in self._numbers]
            if missing:
                pending += reversed(missing)
            elif pending.pop() not in self._numbers:
                self._numbers[node] = self._by_key.setdefault(self._key(node), len(self.nodes))
                if self._numbers[node] == len(self.nodes):
                    self.nodes.append(node)
        self._values = outputs
        self._outputs = [self._address(value) for value in outputs]

    def _address(self, value: Value | None) -> tuple[int, int] | None:
        return None if value is None else (self._numbers[value.node], value.index)

    def _key(self, node: Node) -> Hashable:
        if node.op == "Stored":
            return id(node.attributes["source"])
        if node.op == "Literal":
            array = node.attributes["array"]
            return array.dtype, array.shape, array.tobytes()
        return node.op, node.outputs, *map(self._address, node.inputs), *node.attributes.items()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Graph):
            return NotImplemented
        return self._by_key == other._by_key and self._outputs == other._outputs

    def first_difference(self, other: "Graph") -> Node | None:
        """This graph's first node that the other does not have in its place."""
        theirs = itertools.chain(other._by_key, itertools.repeat(None))
        pairs = zip(self.nodes, self._by_key, theirs, strict=False)
        return next((node for node, mine, its in pairs if mine != its), None)

    def node_names(self) -> list[str]:
        """The names by which ONNX Runtime speaks of the nodes."""
        return [f"/{node.op}_{number}" for number, node in enumerate(self.nodes)]

    def rewritten(
        self, rule: Callable[[Node, Sequence[Value | None]], list[Value] | None]
    ) -> list[Value]:
        """The outputs of a graph in which `rule` may put other values in each node's place."""
        made: list[Node | list[Value]] = []

        def renewed(value: Value) -> Value:
            new = made[self._numbers[value.node]]
            return replace(value, node=new) if isinstance(new, Node) else new[value.index]

        for node in self.nodes:
            inputs = tuple(None if each is None else renewed(each) for each in node.inputs)
            made.append(rule(node, inputs) or (replace(node, inputs=inputs) if inputs else node))
        return [*map(renewed, self._values)]

    def inferred_dims(self, inputs: Sequence[Port], outputs: Sequence[Value]) -> list[Dims]:
        """What ONNX's shape inference can tell of each output."""
        inference = require("onnx", "onnx").shape_inference
        ports = [Port(f"output/{number}", value, None) for number, value in enumerate(outputs)]
        outline, _ = self.outline("outline", inputs, ports)
        try:
            found = inference.infer_shapes(outline, data_prop=True).graph.output
        except inference.InferenceError:
            return [() for _ in outputs]
        shapes = [each.type.tensor_type.shape.dim for each in found]
        return [tuple(dim.dim_param or dim.dim_value or None for dim in each) for each in shapes]

    def outline(
        self, title: str, inputs: Sequence[Port], outputs: Sequence[Port]
    ) -> tuple[Any, dict[str, Node]]:
        """An ONNX model that takes the stored tensors as inputs, and their nodes by name."""
        onnx = require("onnx", "onnx")
        names = self._value_names(inputs, outputs)
        operators, literals, sources, stored = [], [], list(inputs), {}
        for number, (node, label) in enumerate(zip(self.nodes, self.node_names(), strict=True)):
            results = [names[number, index] for index in range(node.outputs)]
            if node.op == "Stored":
                array, stored[results[0]] = node.attributes["array"], node
                sources.append(Port(results[0], Value(node, DTYPE_OF[array.dtype]), array.shape))
            elif node.op == "Literal":
                literals.append(onnx.numpy_helper.from_array(node.attributes["array"], results[0]))
            elif node.op != "Input":
                operands = [names[self._address(value)] for value in node.inputs]
                operators.append(
                    onnx.helper.make_node(node.op, operands, results, label, **node.attributes)
                )
        for port in outputs:
            if (name := names[self._address(port.value)]) != port.name:
                operators.append(onnx.helper.make_node("Identity", [name], [port.name]))

        def declared(port: Port) -> Any:
            kind = ELEMENT_TYPES[port.value.dtype]
            return onnx.helper.make_tensor_value_info(port.name, kind, port.dims)

        model = onnx.helper.make_model(
            onnx.helper.make_graph(
                operators, title, [*map(declared, sources)], [*map(declared, outputs)], literals
            ),
            opset_imports=[onnx.helper.make_opsetid("", OPSET)],
            ir_version=_IR_VERSION,
            producer_name="typedtensor",
            producer_version=typedtensor.__version__,
        )
        return model, stored

    def _value_names(self, inputs: Sequence[Port], outputs: Sequence[Port]) -> Mapping[Any, str]:
        names: dict[Any, str] = {None: ""}
        ports = {port.name for port in (*inputs, *outputs)}
        for number, (node, label) in enumerate(zip(self.nodes, self.node_names(), strict=True)):
            own = node.attributes.get("name")
            if node.op == "Stored" and own in ports:
                own = f"{own}{label}"
            for index in range(node.outputs):
                names[number, index] = own or f"{label}:{index}"
        for port in outputs:
            address = self._address(port.value)
            if names[address].startswith("/") and port.value.node.inputs:
                names[address] = port.name
        return names
