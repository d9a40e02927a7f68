"""PyTorch's own samples and error cases, for every op that we share with it.

pytest tests/opinfo                  a seeded subset
pytest tests/opinfo --all-samples    all of them
pytest tests/opinfo -k "cumsum"      some ops; -v lists each refusal
"""

import random
import re
from collections import Counter
from functools import cache
from unittest import mock

import pytest
import torch

from tests.opinfo.exceptions import EXCUSES
from tests.opinfo.forms import SHARED, forms_of, samples_of, seed_everything
from tests.opinfo.trials import Verdict, try_error_case, try_sample
from tests.opinfo.values import DTYPES, ForeignError, mapped

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning"),
    pytest.mark.xdist_group("opinfo"),  # the last test adds up what the others found
]

# How many samples of each op the subset takes: of float32, and of each other dtype.
FLOAT32_SAMPLES, OTHER_SAMPLES = 32, 6
LEAST_ACCEPTED = 0.98


def _samples(info, dtype, everything):
    tracked = (
        info.supports_autograd
        and (dtype.is_floating_point or dtype.is_complex)
        and dtype in info.supported_backward_dtypes("cpu")
    )
    samples = samples_of(info, dtype, tracked)
    count = FLOAT32_SAMPLES if dtype == torch.float32 else OTHER_SAMPLES
    if everything or len(samples) <= count:
        return samples
    return random.Random(f"{info.full_name} {dtype}").sample(samples, count)


def _trials(info, everything):
    """Each sample with its dtype, and then each error case with None."""
    for dtype in DTYPES:
        if dtype in info.supported_dtypes("cpu"):
            yield from ((sample, dtype) for sample in _samples(info, dtype, everything))
    if info.error_inputs_func is not None:
        seed_everything()
        # Whatever happened to lie in memory could be a cause for refusal too.
        with mock.patch.object(torch, "empty", torch.ones):
            cases = list(info.error_inputs_func(info, "cpu"))
        yield from ((case.sample_input, None) for case in cases)


def _brief(value):
    if not isinstance(value, torch.Tensor):
        return value
    return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"


@cache
def _report(name, everything):
    """How many samples matched, and a line for each that was refused and each that failed."""
    info, matched = SHARED[name], 0
    lines = {Verdict.REFUSED: [], Verdict.FAILED: []}
    forms = forms_of(info)
    # An excuse can be called stale only after all of its op's samples.
    everything = everything or any(excuse.covers(name) for excuse in EXCUSES)
    for sample, dtype in _trials(info, everything):
        arguments = (sample.input, *sample.args), sample.kwargs
        for form in forms:
            if not form.takes(sample):
                continue
            try:
                if dtype is None:
                    outcome = try_error_case(form, arguments)
                else:
                    outcome = try_sample(form, arguments, dtype)
            except ForeignError:
                break
            if outcome is None:
                continue
            if outcome.verdict is Verdict.MATCHED:
                matched += dtype is not None
            else:
                args, options = mapped(_brief, arguments)
                call = ", ".join([*map(str, args), *(f"{k}={v}" for k, v in options.items())])
                call = call.replace("'", "")
                lines[outcome.verdict].append(f"{form.name}({call}): {outcome.detail}")
    return matched, lines[Verdict.REFUSED], lines[Verdict.FAILED]


@pytest.fixture
def everything(request):
    return request.config.getoption("--all-samples")


@pytest.mark.parametrize("name", SHARED)
def test_op(name, everything, record_property):
    matched, refusals, failures = _report(name, everything)
    record_property("opinfo", (name, matched, refusals, len(failures)))
    excuses = [excuse for excuse in EXCUSES if excuse.covers(name)]
    problems = [
        line for line in failures if not any(re.search(each.pattern, line) for each in excuses)
    ]
    problems += [
        f"stale: {each}"
        for each in excuses
        if not any(re.search(each.pattern, line) for line in failures)
    ]
    if problems:
        shown = problems[:: max(len(problems) // 12, 1)]
        pytest.fail("\n".join([f"{len(problems)} failures, among them:", *shown]), pytrace=False)


def test_nearly_all_samples_are_accepted(everything):
    counts = Counter()
    for name in SHARED:
        matched, refusals, failures = _report(name, everything)
        counts.update(accepted=matched + len(failures), refused=len(refusals))
    assert counts["accepted"] / counts.total() >= LEAST_ACCEPTED


def test_every_excuse_names_a_shared_op():
    assert [each for each in EXCUSES if not any(map(each.covers, SHARED))] == []
