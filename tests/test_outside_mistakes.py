"""The script that seeds mistakes in other people's models: its edits, trials and counts."""

import ast
import pickle
import subprocess
import sys

import pytest

from scripts.outside import porting
from scripts.outside.mistakes import PROGRAM, Mistake, edits, seeding
from scripts.outside.mistakes.judges import Error, NoVerdictError, Project
from scripts.outside.mistakes.scoring import score_of
from scripts.outside.mistakes.trials import Bench
from scripts.outside.models import Model, Package

SCOPE = {
    **dict.fromkeys(["dim", "hidden"], "size"),
    **dict.fromkeys(["x", "skip"], "tensor"),
    **dict.fromkeys(["self.a", "self.b"], "layer"),
}


@pytest.mark.parametrize(
    ("operator", "line", "mistaken"),
    [
        (edits.size_name, "Linear(dim, 10)  # dim", "Linear(hidden, 10)  # dim"),
        (edits.size_name, "f('é', dim)", "f('é', hidden)"),
        (edits.swapped_arguments, "Linear(dim * 2, 10)", "Linear(10, dim * 2)"),
        (edits.multiplier, "Linear(dim, 3 * dim)", "Linear(dim, 2 * dim)"),
        (edits.multiplier, "(dim + 1) * 2 * hidden", "(dim + 1) * hidden"),
        (edits.off_by_one, "x[:, :dim]", "x[:, :dim + 1]"),
        (edits.off_by_one, "zeros(dim + 1)", "zeros(dim)"),
        (edits.window, "Conv2d(3, 8, 3, padding=1)", "Conv2d(3, 8, 3)"),
        (edits.window, "MaxPool2d(2)", "MaxPool2d(3)"),
        (edits.dim, "torch.cat((x, skip), dim=1)", "torch.cat((x, skip), dim=0)"),
        (edits.dim, "x.chunk(3, -1)", "x.chunk(3, -2)"),
        (edits.order, "x.permute(0, 2, 1)", "x.permute(2, 0, 1)"),
        (edits.order, "b, n, d = x.shape", "b, d, n = x.shape"),
        (edits.dropped_op, "x.flatten(2).transpose(1, 2)", "x.transpose(1, 2)"),
        (edits.dropped_op, "torch.flatten(x + skip, 1) * 2", "(x + skip) * 2"),
        (edits.dropped_layer, "self.b(self.a(x))", "self.b(x)"),
        (edits.dropped_layer, "Sequential(Linear(1, 2), ReLU())", "Sequential(ReLU())"),
        (edits.variable, "x = self.a(x)", "x = self.a(skip)"),
        (edits.sublayer, "self.a(x)", "self.b(x)"),
        (edits.pattern, "rearrange(x, 'b h n -> b (h n)')", "rearrange(x, 'b h n -> h (b n)')"),
        (edits.pattern, "rearrange(x, 'b h n -> b (h n)')", "rearrange(x, 'b h n -> b h n')"),
        (edits.pattern, "einsum('ij,jk->ik', x, x)", "einsum('ij,kj->ik', x, x)"),
        (edits.dtype, "x.float().sum()", "x.sum()"),
        (edits.dtype, "zeros(2, dtype=torch.long)", "zeros(2, dtype=torch.float32)"),
        (edits.input_shape, "torch.randn(2, 3, 8)", "torch.randn(3, 8)"),
        (edits.input_dtype, "model(torch.rand(2))", "model(torch.rand(2).double())"),
        (edits.model_argument, "ViT(image_size=32)", "ViT(image_size=64)"),
    ],
)
def test_an_operator_makes_its_mistake_and_only_valid_changes(operator, line, mistaken):
    made = {edit.new for _, edit in edits.edits(line, {1: SCOPE}, [operator])}
    assert mistaken in made
    assert all(ast.dump(ast.parse(each)) != ast.dump(ast.parse(line)) for each in made)


def test_only_lines_that_compute_and_have_run_are_edited():
    source = "assert dim\nif dim > 1:\n    f(\n        dim,\n        g(x,\n 2))\nelse:\n    f(dim)"
    made = edits.edits(source, dict.fromkeys(range(1, 7), SCOPE), edits.IN_PACKAGES)
    assert {edit.line for _, edit in made} == {4, 5, 6}


SOURCE = """\
from torch import nn

class Net(nn.Module):
    def __init__(self, dim, hidden):
        super().__init__()
        self.a = nn.Linear(dim, hidden)
        self.b = nn.Linear(hidden, 2)

    def forward(self, x):
        return self.b(self.a(x))

    def unused(self, x):
        return self.a(x)
"""
NET = Model(Package("net", "1"), "net", "from net import Net", "Net(3, 5)", "torch.randn(4, 3)")
FILE = "net/__init__.py"


def mistake(line, new):
    return Mistake(NET, FILE, line, SOURCE.split("\n")[line - 1], f"        {new}", "size name")


@pytest.fixture
def ported(tmp_path, monkeypatch):
    monkeypatch.setattr(porting, "FOLDER", tmp_path)
    file = porting.folder_of(NET.package) / "original" / FILE
    file.parent.mkdir(parents=True)
    file.write_text(SOURCE)
    return porting.ported(NET.package)


def test_the_seed_alone_chooses_the_edits(ported):
    trace = {FILE: {6: SCOPE, 7: SCOPE, 10: SCOPE}}
    first, again, other = (list(seeding.drawn(NET, trace, seed)) for seed in (0, 0, 1))
    assert first == again != other
    assert {each.file for each in first} == {FILE, PROGRAM}


TRIALS = """
import pathlib, pickle, sys
from scripts.outside import comparison, porting
porting.FOLDER = pathlib.Path(sys.argv[1])
bench, model, mistakes = pickle.load(sys.stdin.buffer)
comparison.use(bench.library, bench.folder)
pickle.dump((bench.trace(model), [bench.failure(model, m) for m in mistakes]), sys.stdout.buffer)
"""


def test_a_trial_runs_the_mistake_and_leaves_no_trace_of_it(ported, request):
    mistakes = [mistake(7, "self.b = nn.Linear(dim, 2)"), mistake(10, "return self.c(x)"), None]
    done = subprocess.run(
        [sys.executable, "-c", TRIALS, porting.FOLDER],
        input=pickle.dumps((Bench(NET.package, "typedtensor", "no_grad"), NET, mistakes)),
        stdout=subprocess.PIPE,
        cwd=request.config.rootpath,
        check=True,
    )
    trace, (size, slip, correct) = pickle.loads(done.stdout)
    assert trace[FILE].keys() == {5, 6, 7, 10}
    assert trace[FILE][10] == {"x": "tensor", "self.a": "layer", "self.b": "layer"}
    assert (size.file, size.line, size.is_about_tensors) == (FILE, 10, True)
    assert (slip.type, slip.is_about_tensors) == ("AttributeError", False)
    assert correct is None


def test_a_check_sees_one_ported_edit_and_reads_only_tensor_errors(ported, tmp_path):
    project = Project(ported, tmp_path / "scratch")
    checker = f"""
lines = open({FILE!r}).read().splitlines()
print("a.py:1: error: " + lines[0], lines[9].strip() + "  [tensor-shape]")
print("a.py:2: error: other  [arg-type]")
print("Found 2 errors in 1 file (checked 2 source files)")
"""
    errors = project.errors([sys.executable, "-c", checker], NET, mistake(10, "return x"))
    assert errors == [Error("a.py", 1, "tensor-shape", "from typedtensor import nn return x")]
    for folder in (ported, project.folder):
        assert (folder / FILE).read_text() == porting.with_our_imports(SOURCE)
    with pytest.raises(NoVerdictError, match="INTERNAL ERROR"):
        project.errors([sys.executable, "-c", "print('INTERNAL ERROR')"], NET, None)


def test_only_a_new_error_is_a_catch():
    false, true = (Error(FILE, line, "tensor-shape", "3 is not 5") for line in (1, 2))
    caught, reworded, crashed = (mistake(line, "pass") for line in (6, 7, 10))
    answers = {None: [false], caught: [false, true], reworded: [false._replace(message="4")]}

    def judge(model, mistake):
        if mistake is crashed:
            raise NoVerdictError
        return answers[mistake]

    score = score_of(judge, NET, [caught, reworded, crashed], print)
    assert (score.false_errors, score.misses, score.faults) == ({false}, [reworded, crashed], 1)
    assert score.drawn[caught] == [true]


def test_an_error_that_outlives_its_mistake_is_a_fault():
    stale = [Error(FILE, 1, "tensor-shape", "3 is not 5")]
    answers = iter([[], stale, stale])
    assert score_of(lambda *_: next(answers), NET, [mistake(6, "pass")], print).faults == 1
