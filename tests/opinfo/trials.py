"""Running one sample through both libraries."""

import dis
import re
import traceback
from enum import Enum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch

import typedtensor as tt
from tests.opinfo.values import (
    difference_in_kind,
    difference_in_value,
    flattened,
    mapped,
    our_copy,
    their_copy,
    widened,
)

_PACKAGE = str(Path(tt.__file__).parent)
_BAD_CALL = re.compile(r"\(\) (got an unexpected|got multiple|takes|missing)")


class Verdict(Enum):
    MATCHED = "matched"
    REFUSED = "refused"
    FAILED = "failed"


class Outcome(NamedTuple):
    verdict: Verdict
    detail: str = ""


class Run(NamedTuple):
    """The results of a call, and the tensors among its arguments that require grad."""

    results: list
    leaves: list


def try_sample(form, arguments, dtype):
    """Compare value, dtype, shape and gradient. None if PyTorch itself refuses this spelling."""
    state = torch.get_rng_state()
    try:
        theirs = _run_theirs(form, arguments)
    except (RuntimeError, TypeError, ValueError, IndexError):
        return None
    arbitrary = "empty" in form.name or not torch.equal(state, torch.get_rng_state())
    copies = mapped(our_copy, arguments)
    try:
        ours = _run(form.ours, copies, form.in_place)
        difference = _compare(form, arguments, dtype, ours, theirs, arbitrary)
    except Exception as error:
        return _judge_error(error)
    return Outcome(Verdict.FAILED, difference) if difference else Outcome(Verdict.MATCHED)


def try_error_case(form, arguments):
    """Check that we refuse what PyTorch refuses. None if it does not, in this spelling."""
    try:
        _run(form.theirs, mapped(their_copy, arguments), form.in_place)
    except (RuntimeError, TypeError, ValueError, IndexError, AssertionError) as error:
        complaint = str(error).partition("\n")[0]
    else:
        return None
    copies = mapped(our_copy, arguments)
    try:
        _run(form.ours, copies, form.in_place)
    except Exception as error:
        outcome = _judge_error(error)
        return Outcome(Verdict.MATCHED) if outcome.verdict is Verdict.REFUSED else outcome
    return Outcome(Verdict.FAILED, f"accepted, where PyTorch says: {complaint}")


def _judge_error(error):
    """An error is clear if the library raised it on purpose, or Python refused the call."""
    last = error.__traceback__
    while last.tb_next is not None:
        last = last.tb_next
    code = last.tb_frame.f_code
    deliberate = (
        code.co_filename.startswith(_PACKAGE)
        and dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
        and not isinstance(error, AssertionError)
    )
    if deliberate or (isinstance(error, TypeError) and _BAD_CALL.search(str(error))):
        return Outcome(Verdict.REFUSED, str(error))
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((each for each in frames[::-1] if _PACKAGE in each.filename), frames[-1])
    return Outcome(
        Verdict.FAILED, f"crashed at {Path(frame.filename).name}:{frame.lineno}: {error!r}"
    )


def _run(function, arguments, in_place):
    leaves = [each for each in flattened(arguments) if getattr(each, "requires_grad", False)]
    (first, *rest), options = arguments
    if (in_place or options.get("inplace")) and getattr(first, "requires_grad", False):
        first = first.clone()
    return Run(flattened(function(first, *rest, **options)), leaves)


def _run_theirs(form, arguments):
    """PyTorch's result, were a tensor with no dims to promote like any other."""
    run = _run(form.theirs, mapped(their_copy, arguments), form.in_place)
    tensors = [each for each in flattened(arguments) if isinstance(each, torch.Tensor)]
    if len({each.dtype for each in tensors}) < 2 or all(each.ndim for each in tensors):
        return run
    copies = mapped(their_copy, arguments)
    lifted = mapped(lambda v: torch.atleast_1d(v) if isinstance(v, torch.Tensor) else v, copies)
    try:
        results = _run(form.theirs, lifted, form.in_place).results
        if [each.dtype for each in results] == [each.dtype for each in run.results]:
            return run
    except (RuntimeError, TypeError, ValueError, IndexError, AttributeError):
        return run  # the tensor with no dims was not an operand
    return Run(
        [new.reshape(old.shape) for new, old in zip(results, run.results, strict=True)],
        [each for each in flattened(copies) if getattr(each, "requires_grad", False)],
    )


def _compare(form, arguments, dtype, ours, theirs, arbitrary):
    if len(ours.results) != len(theirs.results):
        return f"{len(ours.results)} results, not {len(theirs.results)}"

    @cache
    def exact():
        try:
            return _run_theirs(form, mapped(widened, arguments))
        except RuntimeError:
            return None

    for position, (mine, expected) in enumerate(zip(ours.results, theirs.results, strict=True)):
        difference = difference_in_kind(mine, expected)
        if difference is None and isinstance(expected, torch.Tensor) and not arbitrary:
            difference = difference_in_value(
                mine, expected, lambda at=position: exact() and exact().results[at], dtype
            )
        if difference:
            return f"result {position} is {difference}"
    return None if arbitrary else _compare_gradients(ours, theirs, exact, dtype)


def _compare_gradients(ours, theirs, exact, dtype):
    generator = torch.Generator().manual_seed(0)
    weights = {
        position: torch.randn(each.shape, dtype=widened(each.dtype), generator=generator).to(each)
        for position, each in enumerate(theirs.results)
        if getattr(each, "requires_grad", False)
    }
    if not weights:
        tracked = any(getattr(each, "requires_grad", False) for each in ours.results)
        return "a result requires grad, and should not" if tracked else None

    def their_gradients(run):
        results = [run.results[position] for position in weights]
        seeds = [each.to(result) for each, result in zip(weights.values(), results, strict=True)]
        return torch.autograd.grad(results, run.leaves, seeds, materialize_grads=True)

    try:
        expected = their_gradients(theirs)
    except RuntimeError:
        return None  # PyTorch has no derivative here
    for position, weight in weights.items():
        if not ours.results[position].requires_grad:
            return f"result {position} does not require grad"
        seed = our_copy(weight.to(torch.complex64) if weight.dtype == torch.complex32 else weight)
        ours.results[position].backward(seed, retain_graph=True)
    truths = cache(lambda: exact() and their_gradients(exact()))
    for position, (leaf, wanted) in enumerate(zip(ours.leaves, expected, strict=True)):
        mine = our_copy(torch.zeros_like(wanted)) if leaf.grad is None else leaf.grad
        difference = difference_in_kind(mine, wanted) or difference_in_value(
            mine, wanted, lambda at=position: truths() and truths()[at], dtype
        )
        if difference:
            return f"gradient {position} is {difference}"
    return None
