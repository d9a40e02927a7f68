"""Following is bounded and remembered. The work is counted in statements that are followed."""

import pytest

from tests.analysis.support import PRELUDE, report_on
from typedtensor._analysis.python import statements

WRONG = "nn.Linear(3, 2)({})\n"


@pytest.fixture
def followed(monkeypatch):
    blocks, execute = [], statements.execute

    def counting(vm, block):
        blocks.extend(block)
        assert len(blocks) < 300_000
        return execute(vm, block)

    monkeypatch.setattr(statements, "execute", counting)
    return blocks


def test_helpers_that_each_call_the_next_twice_are_followed_once_each(tmp_path, followed):
    helpers = "".join(
        f"def f{n + 1}(x):\n    print(x)\n    return f{n}(f{n}(x))\n" for n in range(40)
    )
    source = (
        f"{PRELUDE}def f0(x):\n    return x.relu()\n{helpers}{WRONG.format('f40(tt.randn(4))')}"
    )
    assert len(report_on(tmp_path, source).findings) == 1
    assert len(followed) < 20_000


def test_like_layers_are_built_and_called_once(tmp_path, followed):
    block = "nn.Sequential(nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU())"
    model = f"nn.Sequential(*[{block} for _ in range(200)])(tt.randn(2, 8, 4, 4))"
    assert len(report_on(tmp_path, PRELUDE + WRONG.format(model)).findings) == 1
    assert len(followed) < 12_000


@pytest.mark.parametrize(
    "code",
    [
        "while True:\n    if random.random() < 0.5:\n        break",
        "def f(n):\n    return f(n + 1) + f(n + 2)\nf(0)",
        "def f(x):\n    return f(x) + f(x) if random.random() < 0.5 else x\nf(1)",
        "t = ()\nfor _ in range(200):\n    t = t, t\nprint(t)",
        "t = [1]\nfor _ in range(200):\n    t = t + t\n    t.extend(t)",
        "s = 'ab'\nfor _ in range(200):\n    s = s + s\nn = 9 ** 9 ** 9\nz = [0] * 10 ** 12",
        "n = 0\n"
        + "".join(f"{'    ' * i}for _ in range(1000):\n" for i in range(8))
        + " " * 32
        + "n += 1",
        "n = [[[0 for _ in range(999)] for _ in range(999)] for _ in range(999)]",
        "m = nn.ReLU()\n"
        + "if random.random() < 0.5:\n    m = nn.Sequential(m, m)\n" * 60
        + "m(1)",
        "tt.ones(2, 2, 2, 2).mean((1,) if random.random() < 0.5 else (2, 3))",
        "x = tt.zeros(10 ** 9, 10 ** 9).tolist()\nfor row in tt.zeros(10 ** 9, 2):\n    pass",
    ],
)
def test_what_cannot_be_followed_leaves_the_rest_checked(tmp_path, followed, code):
    source = f"{PRELUDE}{code}\n{WRONG.format('tt.randn(4)')}"
    assert [each.place.line for each in report_on(tmp_path, source).findings] == [
        source.count("\n")
    ]
