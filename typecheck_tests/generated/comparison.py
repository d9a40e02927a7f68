"""Running programs, checking them with mypy, and listing where the two disagree."""

import ast
import re
import sys
import traceback
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import typedtensor as tt
from tests.support.checker import run_mypy
from typecheck_tests.generated import revealed
from typecheck_tests.generated.draft import FAILURES
from typecheck_tests.generated.programs import Program

RATIOS = {
    "types fully known, literal sizes": ("literal known", "literal types"),
    "types fully known, symbolic sizes": ("symbolic known", "symbolic types"),
    "types fully known, callers of ordinary code": ("caller known", "caller types"),
    "mistakes caught, literal sizes": ("evident caught", "evident mistakes"),
    "mistakes caught, other sizes": ("other caught", "other mistakes"),
    "mistakes caught, ordinary code": ("edits caught", "edits"),
    "of those, with one error": ("edits caught once", "edits caught"),
    "device errors caught": ("tensor-device caught", "tensor-device raised"),
    "gradient errors caught": ("tensor-grad caught", "tensor-grad raised"),
    "runs that a value ended early": ("cut short", "runs"),
}


@dataclass(frozen=True)
class Finding:
    """Something about one line of a program."""

    program: Program
    line: int
    text: str

    def __str__(self):
        return f"# {self.program.name}: {self.text}\n{excerpt(self.program.source, self.line)}\n"


@dataclass
class Outcome:
    disagreements: list[Finding] = field(default_factory=list)
    # Neither is wrong: types that are not fully known, and symbolic mistakes that mypy lets pass.
    gaps: list[Finding] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, other):
        self.disagreements += other.disagreements
        self.gaps += other.gaps
        self.counts += other.counts

    def share(self, part, whole):
        return self.counts[part] / max(self.counts[whole], 1)

    def summary(self):
        ratios = [
            f"{title}: {self.counts[part]:,} of {self.counts[whole]:,} "
            f"({self.share(part, whole):.1%})"
            for title, (part, whole) in RATIOS.items()
            if self.counts[whole]
        ]
        programs, disagreements = self.counts["programs"], len(self.disagreements)
        return "\n".join([f"programs: {programs:,}", *ratios, f"disagreements: {disagreements:,}"])


def excerpt(source, line):
    """A line of a program, with the signature and the statements that it depends on."""
    lines = source.splitlines()
    function = next(each for each in ast.parse(source).body if each.end_lineno >= line)
    kept, needed = {function.lineno, line}, set()
    for statement in reversed([each for each in function.body if each.lineno <= line]):
        names = [each for each in ast.walk(statement) if isinstance(each, ast.Name)]
        assigned = {each.id for each in names if isinstance(each.ctx, ast.Store)}
        assigned |= {each.id for each in names if each.id.startswith("parts")}
        is_wanted = statement.end_lineno >= line or statement is function.body[-1]
        if is_wanted or (assigned & needed and "reveal_type" not in lines[statement.lineno - 1]):
            kept.update(range(statement.lineno, statement.end_lineno + 1))
            needed |= {each.id for each in names} - {"_"}
    return "\n".join(lines[n - 1] + "  # <--" * (n == line) for n in sorted(kept))


def shown(value):
    if isinstance(value, tuple | list):
        return f"({', '.join(map(shown, value[:4]))})"
    return f"{value.dtype.name}{list(value.shape)}" if tt.is_tensor(value) else repr(value)


def run(program, number, on_reveal):
    """Make one call. Returns what it raised and the program's line there, if it raised."""
    scope = {}
    exec(compile(program.source, program.name, "exec"), scope)
    scope["reveal_type"] = lambda value: on_reveal(sys._getframe(1).f_lineno, value)
    tt.manual_seed(program.seed)
    try:
        with tt.no_grad():
            scope[f"call{number}"]()
    except FAILURES as error:
        frames = traceback.walk_tb(error.__traceback__)
        return error, [n for at, n in frames if at.f_code.co_filename == program.name][-1]
    return None, None


def at_their_ops(errors):
    """Errors where they raise. Of the calls that each lead to one op, the first stands for all."""
    own, followed = [], {}
    for error in errors:
        if traced := re.fullmatch(r"(.*) \(raised at .*?:(\d+), called at .*\)", error.text):
            followed.setdefault(traced[2], error._replace(text=traced[1], line=int(traced[2])))
        else:
            own.append(error)
    return [*own, *followed.values()]


class Comparison:
    """How mypy's messages about a program stand to its runs."""

    def __init__(self, program, messages, outcome):
        self.program, self.outcome = program, outcome
        self.errors = at_their_ops(each for each in messages if each.severity == "error")
        self.types = {
            each.line: revealed.parse(each.text)
            for each in messages
            if each.text.startswith("Revealed type")
        }
        self.problems = {}

    def add_to_outcome(self):
        for error in self.errors:
            if error.line != self.program.mistake:
                self.problems[error.line] = f"runs, but mypy says: {error.text} [{error.code}]"
        refusals = [self._run_in(*each) for each in enumerate(self.program.worlds)]
        if refusal := next(filter(None, refusals), None):
            self._judge_objections(refusal)

        kind = "literal" if self.program.is_literal else "symbolic"
        unknown = [line for line, typ in self.types.items() if not revealed.is_fully_known(typ)]
        self.outcome.counts.update({"programs": 1, f"{kind} types": len(self.types)})
        self.outcome.counts[f"{kind} known"] += len(self.types) - len(unknown)
        # Whatever comes after the first may only follow from it.
        for line in sorted(unknown)[:1]:
            text = f"is only {ast.unparse(self.types[line])}"
            self.outcome.gaps.append(Finding(self.program, line, text))
        for line in sorted(self.problems)[:1]:
            self.outcome.disagreements.append(Finding(self.program, line, self.problems[line]))

    def _run_in(self, number, world):
        """Run one call, judging each revealed type. Returns the refusal that ends it, if any."""
        # A value is judged at once, since a later write may make it unreadable.
        error, line = run(self.program, number, partial(self._judge_type, world))
        self.outcome.counts["runs"] += 1
        if error is not None and not isinstance(error, tt.DTypeError | tt.ShapeError):
            self.outcome.counts["cut short"] += 1  # as by an integer that a random value made zero
        elif line != self.program.mistake:
            self.problems.setdefault(line or self.program.mistake, f"runs otherwise now: {error}")
        elif error is not None:
            code = "tensor-dtype" if isinstance(error, tt.DTypeError) else "tensor-shape"
            return str(error), code
        return None

    def _judge_type(self, world, line, value):
        if line not in self.types:
            self.problems.setdefault(line, "runs, but mypy takes it for unreachable")
        elif not revealed.holds(self.types[line], value, world):
            said = ast.unparse(self.types[line])
            self.problems.setdefault(line, f"is {shown(value)}, but mypy says {said}, with {world}")

    def _judge_objections(self, refusal):
        program = self.program
        objections = [
            (each.text, each.code) for each in self.errors if each.line == program.mistake
        ]
        kind = "evident" if program.is_evident else "other"
        self.outcome.counts.update({f"{kind} mistakes": 1, f"{kind} caught": len(objections) > 0})
        # A chain is checked where it is built, before its input is known, so the words may differ.
        is_chain = "Sequential" in program.source.splitlines()[program.mistake - 1]
        agrees = bool(objections) if is_chain else objections == [refusal]
        text = f"raises {refusal}, but mypy says {objections or 'nothing'}"
        if (program.is_evident and not agrees) or (len(objections) > 1 and not is_chain):
            self.problems[program.mistake] = text
        elif not objections:
            self.outcome.gaps.append(Finding(program, program.mistake, text))


def check(programs, folder):
    """What one run of mypy says about each program."""
    for program in programs:
        (folder / program.name).write_text(program.source)
    messages = {program.name: [] for program in programs}
    for message in run_mypy(folder, *(folder / program.name for program in programs)):
        messages[message.file].append(message)
    return list(messages.values())


def compare(programs, reports):
    """Run programs, and hold each against mypy's messages about it."""
    outcome = Outcome()
    for program, messages in zip(programs, reports, strict=True):
        Comparison(program, messages, outcome).add_to_outcome()
    return outcome
