"""Whole programs: a function with a random signature and body, and a call of it in each world."""

import itertools
from dataclasses import dataclass
from random import Random

import typedtensor as tt
from typecheck_tests.generated.draft import (
    DTYPES,
    FLOATS,
    WORLDS,
    Draft,
    MistakeError,
    UnfitError,
    listed,
    tupled,
)
from typecheck_tests.generated.statements import STATEMENTS

IMPORTS = """\
from typing import Literal as L, reveal_type
import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Shape, Tensor, nn
from typecheck_tests.generated.prelude import B, D, E, H, T, Ts, W, Residual, doubled
"""

# No two symbols share a size, and none is 1. Some divide evenly, so that heads can be split off.
SYMBOLS = {
    "B": (2, 3, 4, 5),
    "T": (7, 9, 11, 19),
    "E": (6, 12, 18, 30),
    "H": (8, 16, 20, 28),
    "W": (10, 14, 15, 23),
}
LEADING = ((), (3,), (2, 3), (2, 2, 4))
LITERALS = (1, 2, 3, 4, 4, 5, 6, 6, 8, 9, 12)
CONTROLS = {
    "first": ("bool", (True, False, True, False)),
    "second": ("bool", (True, True, False, False)),
    "turns": ("int", (2, 0, 3, 1)),
}
ATTEMPTS = 200


@dataclass(frozen=True)
class Program:
    name: str
    source: str
    # What the symbols stand for in each call: a size, a dtype's name, or leading dims.
    worlds: list[dict[str, object]]
    is_literal: bool = True
    # The line that every run stops on, and whether the checker has all it needs to see why.
    mistake: int | None = None
    is_evident: bool = False
    seed: int = 0


@dataclass(frozen=True)
class Parameter:
    dtype: str  # a dtype's name, or "D"
    dims: list[int | str]
    hidden: set[int]  # the places of the dims that the annotation calls `int`

    def annotation(self):
        dims = ["int" if place in self.hidden else dim for place, dim in enumerate(self.dims)]
        return annotation(self.dtype, dims)

    def argument(self, world):
        sizes = []
        for dim in self.dims:
            sizes += world["Ts"] if dim == "*Ts" else [world.get(dim, dim)]
        return f"tt.ones({tupled(sizes)}, dtype=tt.{world.get(self.dtype, self.dtype)})"


def annotation(dtype, dims):
    dtype = dtype if dtype == "D" else f"tt.{type(getattr(tt, dtype)).__name__}"
    dims = [f"L[{dim}]" if isinstance(dim, int) else dim for dim in dims]
    return f"Tensor[{dtype}, Shape[{listed(dims) or '()'}]]"


def _worlds(random):
    columns = SYMBOLS | {"D": FLOATS, "Ts": LEADING}
    shuffled = {name: random.sample(values, WORLDS) for name, values in columns.items()}
    return [{name: values[i] for name, values in shuffled.items()} for i in range(WORLDS)]


def _parameters(random, is_literal):
    is_generic, is_variadic, hides = (not is_literal and random.random() < 0.2 for _ in range(3))
    parameters = {}
    for name in "xyz"[: random.randint(1, 3)]:
        rank = random.choice((1, 2, 2, 3, 3, 3, 4, 4, 4 if is_literal else 3, 0))
        dims = [random.choice(LITERALS) for _ in range(rank)]
        if not is_literal:
            symbols = random.choice(("BTE", "BHW", "BEH", "THW"))
            places = sorted(random.sample(range(rank), min(rank, random.randint(1, 3))))
            for place, symbol in zip(places, symbols[-len(places) :], strict=False):
                dims[place] = symbol
        if is_variadic and random.random() < 0.7:
            dims = ["*Ts", *dims[-random.randint(1, 2) :]]
        hidden = {
            i for i, dim in enumerate(dims) if hides and dim != "*Ts" and random.random() < 0.4
        }
        dtype = "D" if is_generic else "float32"
        dtype = random.choice(DTYPES) if random.random() < 0.3 else dtype
        parameters[name] = Parameter(dtype, dims, hidden)
    return parameters


def _write_body(draft, length, is_wrong):
    """Add statements. Returns whether the last one is a mistake."""
    for _ in range(ATTEMPTS):
        if length <= 0 and not is_wrong:
            break
        snapshot = draft.snapshot()
        draft.careless = is_wrong and length <= 0
        tensors = draft.tensors()
        try:
            draft.pick(*STATEMENTS)(draft, draft.pick(*tensors, *tensors[-2:]))
            length -= 1
            if length < -2:  # near misses are worth keeping, but only a few
                draft.restore(snapshot)
        except UnfitError:
            draft.restore(snapshot)
        except MistakeError:
            return True
    return False


def _result(draft, parameters, worlds):
    """A variable to return and its annotation, worked out from the sizes that the runs gave it."""
    declared = {
        dim
        for each in parameters.values()
        for place, dim in enumerate(each.dims)
        if dim in SYMBOLS and place not in each.hidden
    }
    columns = {name: [world[name] for world in worlds] for name in sorted(declared)}
    spellings = {}
    for (a, left), (b, right) in itertools.combinations_with_replacement(columns.items(), 2):
        pairs = list(zip(left, right, strict=True))
        spellings[tuple(m + n for m, n in pairs)] = f"tt.Add[{a}, {b}]"
        spellings[tuple(m * n for m, n in pairs)] = f"tt.Mul[{a}, {b}]"
    spellings |= {tuple(values): name for name, values in columns.items()}
    for x in reversed(draft.tensors()):
        is_generic = list(x.dtypes) == [world["D"] for world in worlds]
        if x.name not in draft.vague and x.has_one_rank and (is_generic or len(set(x.dtypes)) == 1):
            sizes = map(x.values, range(x.rank))
            dims = [
                each[0] if len(set(each)) == 1 else spellings.get(each, "int") for each in sizes
            ]
            return x.name, annotation("D" if is_generic else x.dtypes[0], dims)
    return None, "None"


def generate(seed):
    """The program that a seed stands for."""
    random = Random(seed)
    tt.manual_seed(seed)
    is_literal, is_wrong = random.random() < 0.5, random.random() < 0.5
    worlds, parameters = _worlds(random), _parameters(random, is_literal)
    calls = [
        {name: each.argument(world) for name, each in parameters.items()}
        | {name: str(values[i]) for name, (_, values) in CONTROLS.items()}
        for i, world in enumerate(worlds)
    ]
    scopes = [{} for _ in worlds]
    for scope, arguments in zip(scopes, calls, strict=True):
        exec(IMPORTS + "reveal_type = id", scope)
        scope |= {name: eval(code, scope) for name, code in arguments.items()}
    draft = Draft(random, scopes, ["turns", *(n for n, each in parameters.items() if each.hidden)])
    with tt.no_grad():
        is_wrong = _write_body(draft, random.randint(2, 8), is_wrong)
    returned, result = (None, "None") if is_wrong else _result(draft, parameters, worlds)

    signature = [f"{name}: {each.annotation()}" for name, each in parameters.items()]
    signature += [f"{name}: {kind}" for name, (kind, _) in CONTROLS.items()]
    lines = [*IMPORTS.splitlines(), f"def program({listed(signature)}) -> {result}:"]
    lines += [f"    {line}" for line in draft.lines]
    mistake = len(lines) if is_wrong else None
    is_evident = is_wrong and is_literal and not draft.is_vague(draft.lines[-1])
    lines.append(f"    return {returned or ''}".rstrip())
    for number, arguments in enumerate(calls):
        call = f"program({listed(arguments.values())})"
        lines.append(f"def call{number}() -> None: {f'reveal_type({call})' if returned else call}")
    source = "\n".join(lines) + "\n"
    return Program(f"program_{seed}.py", source, worlds, is_literal, mistake, is_evident, seed)
