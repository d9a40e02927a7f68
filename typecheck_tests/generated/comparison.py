"""Running programs, checking them with mypy, and listing where the two disagree."""

import ast
import sys
import traceback
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import typedtensor as tt
from tests.support.checker import run_mypy
from typecheck_tests.generated import revealed
from typecheck_tests.generated.programs import Program, generate


@dataclass(frozen=True)
class Finding:
    """Something about one line of a program."""

    program: Program
    line: int
    text: str

    def __str__(self):
        return (
            f"# seed {self.program.seed}: {self.text}\n{excerpt(self.program.source, self.line)}\n"
        )


@dataclass
class Outcome:
    disagreements: list[Finding] = field(default_factory=list)
    # Neither is wrong: types that are not fully known, and symbolic mistakes that mypy lets pass.
    gaps: list[Finding] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def share(self, part, whole):
        return self.counts[part] / max(self.counts[whole], 1)

    def summary(self):
        def ratio(part, whole):
            return (
                f"{self.counts[part]:,} of {self.counts[whole]:,} ({self.share(part, whole):.1%})"
            )

        return "\n".join(
            [
                f"programs: {self.counts['programs']:,}",
                f"types fully known, literal sizes: {ratio('literal known', 'literal types')}",
                f"types fully known, symbolic sizes: {ratio('symbolic known', 'symbolic types')}",
                f"mistakes caught, literal sizes: {ratio('evident caught', 'evident mistakes')}",
                f"mistakes caught, other sizes: {ratio('other caught', 'other mistakes')}",
                f"runs that a value ended early: {ratio('cut short', 'runs')}",
                f"disagreements: {len(self.disagreements):,}",
            ]
        )


def excerpt(source, line):
    """A line of a program, with the signature and the statements that it depends on."""
    lines = source.splitlines()
    function = next(each for each in ast.parse(source).body if isinstance(each, ast.FunctionDef))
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


def run(program, world):
    """Make one call. Returns the values revealed with their lines, and what was raised where."""
    seen, scope = [], {}
    exec(compile(program.source, program.name, "exec"), scope)
    scope["reveal_type"] = lambda value: seen.append((sys._getframe(1).f_lineno, value))
    tt.manual_seed(program.seed)
    try:
        with tt.no_grad():
            scope[f"call{world}"]()
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        return seen, error, [n for at, n in frames if at.f_code.co_filename == program.name][-1]
    return seen, None, None


def compare(program, messages, outcome):
    """Add to `outcome` how mypy's messages about a program stand to its runs."""
    errors = [each for each in messages if each.severity == "error"]
    types = {
        each.line: revealed.parse(each.text)
        for each in messages
        if each.text.startswith("Revealed type")
    }
    problems = {
        each.line: f"runs, but mypy says: {each.text} [{each.code}]"
        for each in errors
        if each.line != program.mistake
    }
    objections = [(each.text, each.code) for each in errors if each.line == program.mistake]
    refusal = None
    for number, world in enumerate(program.worlds):
        seen, error, stopped_at = run(program, number)
        outcome.counts["runs"] += 1
        for line, value in seen:
            if line not in types:
                problems.setdefault(line, "runs, but mypy takes it for unreachable")
            elif not revealed.holds(types[line], value, world):
                said = ast.unparse(types[line])
                problems.setdefault(line, f"is {shown(value)}, but mypy says {said}, with {world}")
        if error is not None and not isinstance(error, tt.DTypeError | tt.ShapeError):
            outcome.counts["cut short"] += 1  # as by an integer that a random value made zero
        elif stopped_at != program.mistake:
            problems.setdefault(stopped_at or program.mistake, f"runs otherwise now: {error}")
        elif error is not None:
            code = "tensor-dtype" if isinstance(error, tt.DTypeError) else "tensor-shape"
            refusal = (str(error), code)
    if refusal:
        kind = "evident" if program.is_evident else "other"
        outcome.counts.update({f"{kind} mistakes": 1, f"{kind} caught": len(objections) > 0})
        text = f"raises {refusal}, but mypy says {objections or 'nothing'}"
        if len(objections) > 1 or (program.is_evident and objections != [refusal]):
            problems[program.mistake] = text
        elif not objections:
            outcome.gaps.append(Finding(program, program.mistake, text))

    kind = "literal" if program.is_literal else "symbolic"
    unknown = [line for line, typ in types.items() if not revealed.is_fully_known(typ)]
    outcome.counts.update(
        {"programs": 1, f"{kind} types": len(types), f"{kind} known": len(types) - len(unknown)}
    )
    # Whatever comes after the first may only follow from it.
    for line in sorted(unknown)[:1]:
        outcome.gaps.append(Finding(program, line, f"is only {ast.unparse(types[line])}"))
    for line in sorted(problems)[:1]:
        outcome.disagreements.append(Finding(program, line, problems[line]))


def examine(seeds, folder, outcome):
    """Generate programs and compare each with its runs, in one run of mypy."""
    programs = [generate(seed) for seed in seeds]
    for program in programs:
        (folder / program.name).write_text(program.source)
    messages = defaultdict(list)
    for message in run_mypy(folder, *(folder / program.name for program in programs)):
        messages[message.file].append(message)
    for program in programs:
        compare(program, messages.pop(program.name, []), outcome)
    assert not messages, messages
