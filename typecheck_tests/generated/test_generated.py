"""A few hundred random programs, and proof that the comparison notices each kind of falsehood."""

import dataclasses

import pytest

import typedtensor as tt
from tests.support.checker import Message
from typecheck_tests.generated.comparison import check, compare
from typecheck_tests.generated.ordinary import checkers, placements, scripts
from typecheck_tests.generated.ordinary import comparison as ordinary
from typecheck_tests.generated.programs import generate

pytestmark = pytest.mark.xdist_group("generated")

COUNT = 300
ORDINARY = 20
PLACED = 12


@pytest.fixture(scope="module")
def programs():
    return [generate(seed) for seed in range(COUNT)]


@pytest.fixture(scope="module")
def written():
    return [scripts.generate(seed) for seed in range(ORDINARY)]


@pytest.fixture(scope="module")
def all_reports(programs, written, tmp_path_factory):
    return check([*programs, *written], tmp_path_factory.mktemp("generated"))


@pytest.fixture(scope="module")
def reports(all_reports):
    return all_reports[:COUNT]


@pytest.fixture(scope="module")
def verdicts(all_reports):
    return [checkers.from_messages(each) for each in all_reports[COUNT:]]


@pytest.fixture(scope="module")
def outcome(programs, reports):
    return compare(programs, reports)


def test_mypy_agrees_with_the_run(outcome):
    assert not outcome.disagreements, "\n".join(map(str, outcome.disagreements))


def test_it_does_not_agree_by_knowing_nothing(outcome):
    assert outcome.counts["evident mistakes"] > COUNT / 8
    assert outcome.share("literal known", "literal types") > 0.9
    assert outcome.share("symbolic known", "symbolic types") > 0.75
    assert outcome.share("other caught", "other mistakes") > 0.8
    assert outcome.share("cut short", "runs") < 0.02


def test_a_seed_stands_for_one_program(programs):
    assert [generate(seed) for seed in (7, 3)] == [programs[7], programs[3]]


def noticed(falsified):
    """The first few pairs of a program and false messages about it must each be a disagreement."""
    programs, reports = zip(*falsified[:10], strict=True)
    return len(compare(programs, reports).disagreements) == 10


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ("Float32", "Float64"),
        ("Literal[4]", "Literal[5]"),
        ("Shape[Literal[6], ", "Shape["),
        ("Shape[B, ", "Shape[T, "),
        ("Shape[*Ts, ", "Shape["),
        ("Tensor[D, ", "Tensor[Float32, "),
        ("Mul[", "Add["),
    ],
)
def test_a_false_type_is_noticed(true, false, programs, reports):
    def is_open_to_it(message):
        # A union may hold a type that no run reaches.
        is_type = message.text.startswith("Revealed type") and "|" not in message.text
        return is_type and true in message.text

    falsified = [
        (program, [each._replace(text=each.text.replace(true, false)) for each in report])
        for program, report in zip(programs, reports, strict=True)
        if any(map(is_open_to_it, report))
    ]
    assert noticed(falsified)


def test_a_missed_mistake_is_noticed(programs, reports):
    pairs = [each for each in zip(programs, reports, strict=True) if each[0].is_evident]
    assert noticed(
        [(program, [each for each in report if not each.code]) for program, report in pairs]
    )


def test_a_false_alarm_is_noticed(programs, reports):
    pairs = [each for each in zip(programs, reports, strict=True) if not each[0].mistake]
    alarm = Message("", 7, "error", "is wrong", "tensor-shape")
    assert noticed([(program, [*report, alarm]) for program, report in pairs])


def test_a_mistake_that_runs_is_noticed(programs, reports):
    pairs = [each for each in zip(programs, reports, strict=True) if not each[0].mistake]
    assert noticed([(dataclasses.replace(program, mistake=7), report) for program, report in pairs])


# Ordinary code


def test_mypy_agrees_with_the_run_of_ordinary_code(written, verdicts):
    outcome = ordinary.compare(written, verdicts)
    assert not outcome.disagreements, "\n".join(map(str, outcome.disagreements))
    assert outcome.share("caller known", "caller types") > 0.4
    assert outcome.counts["edits caught"] == outcome.counts["edits"] > 0


def test_the_analysis_alone_can_be_asked(written, tmp_path):
    outcome = ordinary.compare(written[:3], checkers.from_analysis(written[:3], tmp_path))
    assert not outcome.disagreements
    assert outcome.counts["caller known"] > 0


@pytest.mark.parametrize(
    "falsify",
    [
        lambda report: [e._replace(text=e.text.replace("Float", "Complex")) for e in report],
        lambda report: [each for each in report if not each.text.startswith("Revealed")],
        lambda report: [*report, Message("", 7, "error", "is wrong", "tensor-shape")],
    ],
    ids=["a false type", "a line taken for unreachable", "a false alarm"],
)
def test_a_falsehood_about_ordinary_code_is_noticed(falsify, written, all_reports):
    script, report = next(
        (script, report)
        for script, report in zip(written, all_reports[COUNT:], strict=True)
        if not script.edited and any("Float32" in each.text for each in report)
    )
    assert ordinary.compare([script], [checkers.from_messages(falsify(report))]).disagreements


# Devices and gradient flags


@pytest.fixture(scope="module")
def placed():
    if tt.cuda.is_available():
        pytest.skip("the stand-in is for machines with no GPU")
    return [placements.generate(seed) for seed in range(PLACED)]


def test_the_analysis_agrees_with_runs_on_either_device(placed, tmp_path):
    outcome = placements.compare(placed, checkers.from_analysis(placed, tmp_path))
    assert not outcome.disagreements, "\n".join(map(str, outcome.disagreements))
    assert outcome.counts["tensor-device caught"] > 0
    assert outcome.counts["tensor-grad caught"]


def test_an_error_that_no_run_raises_is_noticed(placed):
    alarm = checkers.from_messages([Message("", 7, "error", "is wrong", "tensor-device")])
    assert len(placements.compare(placed, [alarm] * PLACED).disagreements) == PLACED
