"""Devices, gradient flags and suspicious values, held to runs with a GPU and without."""

import re
import sys

import pytest

import typedtensor as tt
from tests.analysis.support import PRELUDE, cases, report_on
from typedtensor._analysis.facts.readers import READERS
from typedtensor._analysis.project import Project

DEVICE = 'device = "cuda" if tt.cuda.is_available() else "cpu"\n'
MISTAKES, CORRECT = (
    [each._replace(source=DEVICE + each.source) for each in cases(name)]
    for name in ("facts.txt", "right_facts.txt")
)
SCRIPTS = cases("training_scripts.txt")
SLIP = re.compile("«(.*?)¦(.*?)»")


def each_of(listed):
    return pytest.mark.parametrize("case", listed, ids=[each.title for each in listed])


def error_of(source):
    try:
        exec(compile(source, "main.py", "exec"), {"__name__": "__main__"})
    except SystemExit as ending:
        return ending.code
    except tt.DeviceError:
        return "device"
    except tt.ImmutableError:
        return "immutable"
    except RuntimeError as error:
        if "requires grad" not in str(error):
            raise
        return "grad"
    return None


@pytest.fixture
def errors_of(request, monkeypatch, tmp_path):
    """The kinds of error that each of some programs raises, with no GPU or with the stand-in."""
    monkeypatch.setattr(sys, "argv", ["main.py"])
    monkeypatch.chdir(tmp_path)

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


def with_slip(source, slip):
    return PRELUDE + SLIP.sub(lambda each: each[1 if each.span() == slip.span() else 2], source)


@each_of(SCRIPTS)
def test_each_slip_in_a_script_is_found_once(case, tmp_path, errors_of):
    sources = [
        case.form(right=True),
        *(with_slip(case.source, e) for e in SLIP.finditer(case.source)),
    ]
    project, found = Project([tmp_path]), []
    for number, source in enumerate(sources):
        (path := tmp_path / f"script_{number}.py").write_text(source, encoding="utf-8")
        found.append([each.kind for each in project.report(path.stem, path).findings])
    right, *wrong = errors_of(*sources)
    assert not right
    assert found == [[], *(list(each) or ["suspicious"] for each in wrong)]


@pytest.mark.parametrize("wanted", ["True", "random.random() < 2.0"])
@pytest.mark.parametrize("test", ["settings.use_gpu", "tt.cuda.is_available()"])
def test_a_device_from_another_file_is_tested_again(wanted, test, tmp_path):
    settings = f"{PRELUDE}use_gpu = {wanted} and tt.cuda.is_available()\n"
    settings += 'device = "cuda" if use_gpu else "cpu"\n'
    main = f"{PRELUDE}import settings\ny = tt.ones(3, device=settings.device)\n"
    tested = f"y.cpu().numpy() if {test} else y.numpy()\n"
    assert messages(tmp_path, main + tested, settings=settings) == []
    assert len(messages(tmp_path, main + "y.numpy()\n", settings=settings)) == 1


@pytest.mark.parametrize("name", sorted(each for each in READERS if each.startswith("numpy.")))
@pytest.mark.parametrize("data", ["x", "[x, x]"])
def test_numpy_is_said_to_read_a_tensor_only_if_it_does(name, data, tmp_path):
    source = (
        f"import numpy, typedtensor as tt\nx = tt.ones(2, 2, requires_grad=True)\n{name}({data})"
    )
    if messages(tmp_path, source):
        assert error_of(source) == "grad"
    else:
        assert data == "x"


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
