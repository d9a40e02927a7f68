"""Devices, gradient flags and suspicious values, held to runs with a GPU and without."""

import sys

import pytest

import typedtensor as tt
from tests.analysis.support import PRELUDE, cases, report_on

DEVICE = 'device = "cuda" if tt.cuda.is_available() else "cpu"\n'
MISTAKES, CORRECT = (
    [each._replace(source=DEVICE + each.source) for each in cases(name)]
    for name in ("facts.txt", "right_facts.txt")
)


def each_of(listed):
    return pytest.mark.parametrize("case", listed, ids=[each.title for each in listed])


def error_of(source):
    try:
        exec(compile(source, "main.py", "exec"), {"__name__": "__main__"})
    except tt.DeviceError:
        return "device"
    except RuntimeError as error:
        if "requires grad" not in str(error):
            raise
        return "grad"
    return None


@pytest.fixture
def errors_of(request, monkeypatch):
    """The kinds of error that each of some programs raises, with no GPU or with the stand-in."""
    monkeypatch.setattr(sys, "argv", ["main.py"])

    def run(*sources):
        before = list(map(error_of, sources))
        request.getfixturevalue("stand_in")
        return [{one, error_of(each)} - {None} for one, each in zip(before, sources, strict=True)]

    return run


def messages(folder, source, **others):
    findings = report_on(folder, source, **others).findings
    return [each.message(lambda path: path.name) for each in findings]


@each_of(MISTAKES)
def test_a_mistake_is_found_once(case, tmp_path, errors_of):
    kind, wrong, right = case.title.partition(":")[0], *(case.form(right=e) for e in (False, True))
    assert [each.kind for each in report_on(tmp_path, wrong).findings] == [kind]
    assert messages(tmp_path, right) == []
    assert errors_of(wrong, right) == [{kind} - {"suspicious"}, set()]


@each_of(CORRECT)
def test_correct_code_draws_nothing(case, tmp_path, errors_of):
    assert messages(tmp_path, case.form(right=True)) == []
    assert errors_of(case.form(right=True)) == [set()]


MODEL = """\
import typedtensor as tt
class Net(tt.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = tt.ones(3)
    def forward(self, x):
        return x + self.table
"""


def test_a_finding_names_the_op_the_call_and_the_stray_tensor(tmp_path):
    main = "from model import Net, tt\nfrom settings import device\n"
    main += "Net().to(device)(tt.ones(3, device=device))\n"
    assert messages(
        tmp_path, main, model=MODEL, settings=f"import typedtensor as tt\n{DEVICE}"
    ) == [
        "add needs its tensors on one device, got cuda and cpu; register table as a buffer, so "
        "that it moves with its module (raised at model.py:7, called at main.py:3, tensor made at "
        "model.py:5)"
    ]


def test_each_batch_that_was_not_moved_is_a_mistake(tmp_path):
    loop = "for x, in loader:\n    model(x)\n"
    start = "model = nn.Sequential(nn.Linear(3, 2)).cuda()\n"
    start += "loader = DataLoader(TensorDataset(tt.ones(5, 3)), 2)\n"
    assert len(messages(tmp_path, PRELUDE + start + loop + loop)) == 2


@pytest.mark.parametrize("default", ["cpu", "cuda", "cuda:1"])
def test_a_device_option_may_be_a_gpu(tmp_path, default):
    script = f"""{PRELUDE}
parser = argparse.ArgumentParser()
parser.add_argument("--device", default="{default}")
args = parser.parse_args()
nn.Linear(3, 2).to(args.device)(tt.ones(3, device=WHERE))
"""
    assert len(messages(tmp_path, script.replace("WHERE", "None"))) == 1
    assert messages(tmp_path, script.replace("WHERE", "args.device")) == []


def test_a_parameter_called_device_may_be_a_gpu(tmp_path):
    function = PRELUDE + "def angles(n, {0}):\n    return tt.arange(4, device={0}) * tt.ones(4)\n"
    assert len(messages(tmp_path, function.format("device"))) == 1
    assert messages(tmp_path, function.format("offload_to")) == []
