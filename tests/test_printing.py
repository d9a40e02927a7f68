"""`set_printoptions`."""

import math

import pytest

import typedtensor as tt


@pytest.fixture(autouse=True)
def usual_options_afterwards():
    yield
    tt.set_printoptions(profile="default")


def elements(tensor):
    return repr(tensor).removeprefix("tensor(").partition("dtype")[0].rstrip(", \n")


@pytest.mark.parametrize(
    ("options", "data", "text"),
    [
        ({"precision": 2}, [math.pi, 1], "[3.14, 1.00]"),
        ({"precision": 7}, math.pi, "3.1415927"),
        ({"threshold": 5, "edgeitems": 1}, [*range(9)], "[0, ..., 8]"),
        ({"profile": "short", "threshold": 5}, [*range(9)], "[0, 1, ..., 7, 8]"),
        ({"linewidth": 18}, [*range(5)], "[0, 1, 2,\n        3, 4]"),
        ({"sci_mode": True, "precision": 1}, [1.0, -20.0], "[ 1.0e+00, -2.0e+01]"),
        ({"sci_mode": False, "precision": 1}, [1e9, 1e-9], "[1000000000.0,          0.0]"),
        ({"sci_mode": True}, [1, 2], "[1, 2]"),
    ],
)
def test_an_option_shows(options, data, text):
    tt.set_printoptions(**options)
    assert elements(tt.tensor(data)) == text


@pytest.mark.parametrize("options", [{"profile": "full"}, {"threshold": math.inf}])
def test_everything_can_be_shown(options):
    assert "..." in repr(tt.arange(2000))
    tt.set_printoptions(**options)
    tt.set_printoptions(precision=2)
    assert "..." not in repr(tt.arange(2000))


@pytest.mark.parametrize("options", [{"profile": "long"}, {"precision": -1}])
def test_a_bad_option_changes_nothing(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        tt.set_printoptions(threshold=0, edgeitems=1, **options)
    assert elements(tt.arange(4)) == "[0, 1, 2, 3]"
