"""What mypy infers of each distribution is what runs."""

import pytest

import typedtensor as tt
from tests.distributions.cases import CASES, PARAMETERS, names_in_both
from tests.support.checker import PRELUDE, revealed_tensors, run_mypy

pytestmark = pytest.mark.xdist_group("distribution types")

USES = "it.sample((5, 1)), it.log_prob(it.sample((5,))), it.expand((4, 2, 3)).sample()"
# The types of these transforms do not say what shape they give.
UNKNOWN = ("AffineTransform(real", "PowerTransform", "ComposeTransform")


def uses_of(code):
    rank = len(eval(code, names_in_both()[0]).batch_shape)
    return USES.replace("(4, 2, 3)", str((4, 2, 3)[: rank + 1]))


@pytest.fixture(scope="module")
def revealed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("distributions")
    parameters = ", ".join(f"{name}: {each.annotation()}" for name, each in PARAMETERS.items())
    functions = [
        f"def f{place}({parameters}) -> None:\n    it = {code}\n"
        f"    reveal_type(({uses_of(code)}))\n"
        for place, code in enumerate(CASES)
    ]
    source = f"{PRELUDE}from typedtensor.distributions import *\n{''.join(functions)}"
    (folder / "cases.py").write_text(source)
    report = run_mypy(folder, folder / "cases.py")
    assert [each for each in report if each.severity == "error"] == []
    return dict(zip(CASES, (revealed_tensors(each.text) for each in report), strict=True))


@pytest.mark.parametrize("code", CASES)
def test_inferred_types_are_exact_or_unknown(code, revealed):
    results = eval(uses_of(code), {"it": eval(code, names_in_both()[0])})
    for result, (dtype, shape) in zip(results, revealed[code], strict=True):
        if not any(each in code for each in UNKNOWN):
            assert getattr(tt, dtype) is type(result.dtype)
            assert shape == result.shape
        else:
            assert (dtype, shape) == (None, None)
