"""Running a rule on values with holes: try each way to fill them, and keep what always holds."""

import itertools
import math
import random
import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Final, NamedTuple, TypeAlias

from typedtensor._analysis.inference import reuse, values
from typedtensor._analysis.inference.premises import Premises
from typedtensor._analysis.inference.values import (
    ANYTHING,
    AnyDType,
    DTypeVariable,
    Hole,
    Layer,
    OneOf,
    Run,
    Value,
    Variadic,
)
from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType
from typedtensor._rules.errors import DTypeError, OpError, RankError
from typedtensor._rules.sizes.dims import (
    Assumptions,
    Symbol,
    Symbolic,
    Undecided,
    UngrantedGap,
    Unknown,
    assuming,
    symbols_of,
)
from typedtensor._rules.sizes.divisibility import Division, closing
from typedtensor._rules.spec import Many, Spec

Filling: TypeAlias = dict[Any, Any]

_MOST_RUNS: Final = 5000
_USUAL_RANKS: Final = 6
# Two of each kind, so that a result that follows an unknown dtype never looks constant.
_TELLING_DTYPES: Final = (
    *(dtypes.bool_, dtypes.uint8, dtypes.int64),
    *(dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128),
)


class Answer(NamedTuple):
    """A rule's verdict. `result` is ANYTHING if it refused, or could not tell."""

    result: Value = ANYTHING
    error: OpError | None = None
    divisions: frozenset[Division] = frozenset()  # those that must come out even for it to run
    gaps: frozenset[Symbolic] = frozenset()  # between sizes that must be equal, whatever the holes
    runs: int = 1  # of the rule


class _Outcome(NamedTuple):
    filling: Filling
    result: Value


@dataclass(frozen=True)
class _Question:
    """All that an answer depends on. Arguments that say the same have one fingerprint."""

    rule: Callable[..., Value]
    premises: Premises
    keywords: tuple[str, ...]
    fingerprint: Hashable
    arguments: Value = field(compare=False)  # the positional ones as a tuple, and then the others


def explore(
    rule: Callable[..., Value],
    args: tuple[Value, ...],
    keywords: dict[str, Value],
    premises: Premises,
) -> Answer:
    """Ask a rule. It refuses if no filling works, or none for some value of a dtype TypeVar."""
    arguments = _untied((args, *keywords.values()))
    fingerprint = values.fingerprint(arguments)
    question = _Question(rule, premises, tuple(keywords), fingerprint, arguments)
    answer, first_given = _remembered(question)
    if first_given is None:
        return answer
    carried = reuse.carrying(first_given, reuse.unknowns(arguments))
    return answer._replace(result=carried(answer.result))


def _untied(value: Value) -> Value:
    """Give each tensor holes of its own. Unrelated ones may share those of a cached answer."""
    if type(value) is not Spec:
        return values.rebuilt(value, map(_untied, value)) if isinstance(value, tuple) else value
    if values.is_fixed(value.shape) and not values.has_any_dtype(value):
        return value
    dtype = AnyDType() if values.has_any_dtype(value) else value.dtype
    shape: Sequence[Value] = value.shape
    return values.tensor(dtype, (replace(each) if type(each) is Run else each for each in shape))


@lru_cache(maxsize=20_000)
def _remembered(question: _Question) -> tuple[Answer, list[Unknown] | None]:
    """An answer and, if it has unknown sizes, those of the arguments that it was worked out for."""
    answer = _answer(question)
    return answer, reuse.unknowns(question.arguments) if reuse.unknowns(answer.result) else None


def _answer(question: _Question) -> Answer:
    premises = question.premises
    _, *everything = values.parts(question.arguments)
    open_parts = [part for part in everything if type(part) not in values.PLAIN]
    if any(part is ANYTHING for part in open_parts):
        return Answer()
    holes = {
        part: premises.dtypes_of(part)
        if isinstance(part, DTypeVariable)
        else _candidates(part, everything)
        for part in open_parts
        if isinstance(part, Hole)
    }
    fillings, exhaustive = _fillings(holes)
    fillings = list(filter(premises.admits, fillings))
    assumptions = Assumptions(equal=frozenset(premises.sizes.items()))
    outcomes: list[_Outcome] = []
    refusals: list[tuple[Filling, OpError]] = []
    gaps: list[frozenset[Symbolic]] = []
    while fillings:
        filling = fillings.pop()
        try:
            result, demanded = _run(question, filling, assumptions)
        except OpError as error:
            refusals.append((filling, error))
        except Undecided as fork:
            subject, runs = _plain(fork.subject), len(outcomes) + len(refusals)
            if not fork.candidates or subject in filling or runs > _MOST_RUNS:
                return Answer(runs=runs + 1)
            fillings += [filling | {subject: each} for each in fork.candidates]
        else:
            outcomes.append(_Outcome(filling, result))
            gaps.append(demanded)
            if len(outcomes) == 64 and _says_nothing(_common(outcomes, holes)):
                return Answer(values.any_tensor(), runs=len(outcomes) + len(refusals))
    runs = len(outcomes) + len(refusals)
    if not exhaustive:
        return Answer(
            _blurred(_common(outcomes, holes), holes) if outcomes else ANYTHING, runs=runs
        )
    variables = [hole for hole in holes if isinstance(hole, DTypeVariable)]
    working = {tuple(outcome.filling[each] for each in variables) for outcome in outcomes}
    for chosen in itertools.product(*(holes[variable] for variable in variables)):
        case = dict(zip(variables, chosen, strict=True))
        if chosen not in working and premises.admits(case):
            refused = [each for each in refusals if case.items() <= each[0].items()]
            return Answer(error=_most_telling(refused, case if working else {}), runs=runs)
    divisions = frozenset().union(*map(closing, frozenset().union(*gaps)))
    return Answer(_common(outcomes, holes), None, divisions, frozenset.intersection(*gaps), runs)


def _run(
    question: _Question, filling: Filling, assumptions: Assumptions
) -> tuple[Value, frozenset[Symbolic]]:
    """The rule's result for one filling, and the gaps between sizes that it demands to be zero."""
    while True:
        try:
            args, *given = _filled(question.arguments, filling, assumptions)
            result = question.rule(*args, **dict(zip(question.keywords, given, strict=True)))
            return _plain(result), assumptions.granted_gaps
        except UngrantedGap as request:
            granted = assumptions.granted_gaps | {request.gap}
            assumptions = replace(assumptions, granted_gaps=granted)
        except (TypeError, AttributeError) as error:
            # This is how a rule meets an argument of the wrong kind, which mypy itself reports.
            if isinstance(error, OpError) or not _is_about_a_kind(error):
                raise
            raise Undecided(None) from error


def _is_about_a_kind(error: TypeError | AttributeError) -> bool:
    return isinstance(error, TypeError) or hasattr(Spec, error.name or "")


def _plain(value: Value) -> Value:
    return values.map_sizes(value, lambda size: assuming(size, None))


def _candidates(
    hole: AnyDType | OneOf | Run | Variadic, everything: Sequence[Value]
) -> Sequence[Value]:
    if isinstance(hole, AnyDType):
        beside = [p for p in everything if isinstance(p, DType)]
        beside += [d for p in everything if isinstance(p, DTypeVariable) for d in p.members]
        return list(dict.fromkeys([*_TELLING_DTYPES, *beside]))
    if isinstance(hole, OneOf):
        return hole.options
    if isinstance(hole, Run) and not values.is_size(hole.item):
        return [(hole.item,) * count for count in (1, 2, 3)]
    # A small integer may be a dim, and a tuple may have an item for each dim.
    reach = [abs(p) + 1 for p in everything if type(p) is int and abs(p) < 10]
    reach += [len(p) + 1 for p in everything if values.is_sequence(p) and len(p) < 16]
    # A pattern of einops names dims too, and its ellipsis may stand for more.
    terms = [t for p in everything if isinstance(p, str) for t in p.partition("->")[0].split(",")]
    reach += [min(len(re.findall(r"\(.*?\)|\S+", term)) + 1, 16) for term in terms]
    ranks = range(max([_USUAL_RANKS, *reach]) + 1)
    if isinstance(hole, Variadic):
        dims = [Symbolic.of(Symbol(f"{hole.symbol}[{i}]", hole)) for i in ranks]
    else:
        dims = [Unknown() if isinstance(hole.item, Unknown) else hole.item for _ in ranks]
    return [tuple(dims[:rank]) for rank in ranks]


def _fillings(holes: dict[Hole, Sequence[Value]]) -> tuple[list[Filling], bool]:
    """Every filling if there are few enough, or else those in which like holes move together."""
    if not holes:
        return [{}], True
    if math.prod(map(len, holes.values())) <= _MOST_RUNS:
        fillings = [
            dict(zip(holes, each, strict=True)) for each in itertools.product(*holes.values())
        ]
        random.Random(0).shuffle(fillings)  # so that differing results turn up early
        return fillings, True
    kinds = {
        type(hole): max(len(holes[h]) for h in holes if type(h) is type(hole)) for hole in holes
    }
    picks = (
        dict(zip(kinds, each, strict=True))
        for each in itertools.product(*map(range, kinds.values()))
    )
    tied = [{h: c[pick[type(h)] % len(c)] for h, c in holes.items()} for pick in picks]
    return tied[:_MOST_RUNS], False


def _filled(value: Value, filling: Filling, assumptions: Assumptions) -> Value:
    if isinstance(value, Layer):
        names = value.rule.__dataclass_fields__
        names = [name for name in names if name in value.rule.__init__.__annotations__]
        fields = _filled(value.fields, filling, assumptions)
        return value.rule(**dict(zip(names, fields, strict=True)))
    if isinstance(value, tuple):
        items: list[Value] = []
        for each in value:
            if (kind := type(each)) in values.PLAIN or (kind is Unknown and each not in filling):
                items.append(each)
            elif kind is Run or kind is Variadic:
                items += _filled(filling[each], filling, assumptions)
            else:
                items.append(_filled(each, filling, assumptions))
        return tuple.__new__(type(value), items)
    if isinstance(value, OneOf):
        return _filled(filling[value], filling, assumptions)
    if filling and isinstance(value, (AnyDType, DTypeVariable, Unknown, Symbolic)):
        value = filling.get(value, value)
    return assuming(value, assumptions) if isinstance(value, Symbolic) else value


def _most_telling(refusals: list[tuple[Filling, OpError]], case: Filling) -> OpError:
    """The error that owes least to how the holes were filled."""
    counts = Counter(error.args for _, error in refusals)

    def merit(refusal: tuple[Filling, OpError]) -> tuple[object, ...]:
        filling, error = refusal
        guessed_dtype = any(isinstance(hole, AnyDType) for hole in filling)
        ranks = [len(dims) for hole, dims in filling.items() if isinstance(hole, Run | Variadic)]
        blames_a_guess = isinstance(error, RankError) and bool(ranks)
        blames_a_guess |= isinstance(error, DTypeError) and guessed_dtype
        # One dim reads best in place of any number: it is a batch, or it is `*Ts` itself.
        oddness = sum(abs(rank - 1) for rank in ranks)
        return not blames_a_guess, counts[error.args], -oddness, error.args

    filling, error = max(refusals, key=merit)
    message = error.args[0]
    for hole, dims in filling.items():
        if isinstance(hole, Variadic) and len(dims) == 1:
            message = message.replace(repr(dims[0]), repr(hole))
    cases = [f"{each.symbol} is {dtypes.show_dtype(dtype)}" for each, dtype in case.items()]
    return type(error)(f"{message} (when {' and '.join(cases)})" if cases else message)


def _says_nothing(result: Value) -> bool:
    return (
        isinstance(result, Spec)
        and isinstance(result.dtype, AnyDType)
        and any(isinstance(dim, Run) for dim in result.shape)
    )


def _blurred(result: Value, holes: dict[Hole, Any]) -> Value:
    """What can be trusted of a result when not every filling was tried."""
    if isinstance(result, Spec):
        sure = not any(isinstance(hole, AnyDType | OneOf) for hole in holes)
        sure = sure and sum(isinstance(hole, DTypeVariable) for hole in holes) < 2
        return values.tensor(result.dtype if sure else AnyDType(), values.any_shape())
    is_record = values.is_sequence(result) and values.is_fixed(result)
    return tuple(_blurred(each, holes) for each in result) if is_record else ANYTHING


def _common(outcomes: Sequence[_Outcome], holes: dict[Hole, Any]) -> Value:
    """Join the results, and put back the TypeVars that they follow."""
    results = [outcome.result for outcome in outcomes]
    if len(results) == 1 and not outcomes[0].filling and type(results[0]) is Spec:
        return results[0]

    def across(pick: Callable[[Value], Value]) -> list[_Outcome]:
        return [_Outcome(filling, pick(result)) for filling, result in outcomes]

    if all(isinstance(result, Spec) for result in results):
        dtype = _common_dtype(across(lambda spec: spec.dtype), holes)
        return values.tensor(dtype, _common_shape(across(lambda spec: spec.shape), holes))
    if all(isinstance(result, Many) for result in results):
        return values.any_number_of(_common(across(lambda many: many.item), holes))
    if all(map(values.is_sequence, results)) and len(set(map(len, results))) == 1:
        columns = zip(*results, strict=True)
        fillings = [outcome.filling for outcome in outcomes]
        return tuple(_common(list(map(_Outcome, fillings, column)), holes) for column in columns)
    return values.joined(map(_without_fillers, results))


def _common_dtype(outcomes: Sequence[_Outcome], holes: dict[Hole, Any]) -> Value:
    for hole in holes:
        if isinstance(hole, DTypeVariable) and all(f[hole] is dtype for f, dtype in outcomes):
            return hole
    return values.joined(outcome.result for outcome in outcomes)


def _common_shape(outcomes: Sequence[_Outcome], holes: dict[Hole, Any]) -> tuple[Value, ...]:
    for hole in holes:
        if isinstance(hole, Variadic) and (shapes := _with_variadic(outcomes, hole)):
            break
        if isinstance(hole, Run) and (shapes := _with_count(outcomes, hole)):
            break
    else:
        shapes = [outcome.result for outcome in outcomes]
    common = values.joined(Spec(dtypes.bool_, _without_fillers(shape)) for shape in shapes)
    return tuple(common.shape)


def _with_variadic(outcomes: Sequence[_Outcome], hole: Variadic) -> list[tuple[Value, ...]]:
    """The shapes with `*Ts` in place of its dims, if each has them in the same place."""
    filling, shape = max(outcomes, key=lambda outcome: len(outcome.filling[hole]))
    if not filling[hole] or filling[hole][0] not in shape:
        return []
    start = shape.index(filling[hole][0])
    folded = []
    for filling, shape in outcomes:
        stop = start + len(filling[hole])
        if shape[start:stop] != filling[hole]:
            return []
        folded.append((*shape[:start], hole, *shape[stop:]))
    return folded


def _with_count(outcomes: Sequence[_Outcome], hole: Run) -> list[tuple[Value, ...]]:
    """The shape at the run's true length, where each dim grows evenly with that."""
    if isinstance(hole.count, Unknown) or values.is_size(hole.item):
        return []
    by_count: dict[int, list[Spec]] = {1: [], 2: [], 3: []}
    for filling, shape in outcomes:
        by_count[len(filling[hole])].append(Spec(dtypes.bool_, shape))
    if not all(by_count.values()):
        return []
    one, two, three = (values.joined(specs).shape for specs in by_count.values())
    if not (len(one) == len(two) == len(three) and values.is_fixed(one + two + three)):
        return []
    columns = zip(one, two, three, strict=True)
    return [
        tuple(
            a + (b - a) * (hole.count - 1) if b - a == c - b else Unknown() for a, b, c in columns
        )
    ]


def _without_fillers(value: Value) -> Value:
    """Forget the symbols that were made up to fill holes."""

    def forget(dim: Symbolic) -> Value:
        made_up = any(isinstance(s.identity, Variadic | Unknown) for s in symbols_of(dim))
        return Unknown() if made_up else dim

    return values.map_sizes(value, forget)
