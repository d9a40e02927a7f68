"""PyTorch's samples of each op, in every dtype: what matches on the CPU matches on a GPU.

These take about a minute, so they run only under `--device`.
"""

import pytest

import typedtensor as tt

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def pytest_generate_tests(metafunc):
    names = []
    if metafunc.config.getoption("--device") != "cpu":
        from tests.opinfo.test_opinfo import SHARED

        names = [name for name in SHARED if name != "to"]  # whose samples leave the GPU
    metafunc.parametrize("name", names)


def test_op(name, device, monkeypatch):
    from tests.opinfo import test_opinfo, trials
    from tests.opinfo.forms import forms_of
    from tests.opinfo.values import ForeignError, our_copy

    def copy_there(value):
        copy = our_copy(value)
        if isinstance(copy, tt.Tensor):
            return copy.detach().to(device).requires_grad_(copy.requires_grad)
        return copy

    def outcome_there(form, arguments, dtype):
        options = {"device": device} if "device" in arguments[1] else {}
        moved = form._replace(ours=lambda *args, **kwargs: form.ours(*args, **kwargs | options))
        with monkeypatch.context() as patch:
            patch.setattr(trials, "our_copy", copy_there)
            return trials.try_sample(moved, arguments, dtype)

    monkeypatch.setattr(test_opinfo, "FLOAT32_SAMPLES", 8)
    monkeypatch.setattr(test_opinfo, "OTHER_SAMPLES", 2)
    info, differences = test_opinfo.SHARED[name], []
    for sample, dtype in test_opinfo._trials(info, False):
        arguments = (sample.input, *sample.args), sample.kwargs
        forms = [form for form in forms_of(info) if dtype is not None and form.takes(sample)]
        for form in {form.in_place: form for form in reversed(forms)}.values():
            try:
                there = outcome_there(form, arguments, dtype)
            except ForeignError:
                continue
            differs = there is not None and there.verdict is not trials.Verdict.MATCHED
            if differs and trials.try_sample(form, arguments, dtype).verdict is not there.verdict:
                differences.append(f"{form.name} of {sample.summary()}: {there.detail}")
    assert differences == []
