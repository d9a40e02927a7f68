"""Holding what the checker says of a script to the script's runs."""

import re
from dataclasses import dataclass

from typecheck_tests.generated.comparison import Outcome, shown
from typecheck_tests.generated.ordinary.scripts import Script, run


@dataclass(frozen=True)
class Finding:
    """Something about one line of a script."""

    script: Script
    line: int
    text: str

    def __str__(self):
        code = self.script.source.splitlines()[self.line - 1].strip()
        return f"# {self.script.name}:{self.line}: {self.text}\n{code}\n"


def compare(scripts, verdicts):
    """Run scripts, and hold each against what was said of it."""
    outcome = Outcome()
    for script, verdict in zip(scripts, verdicts, strict=True):
        problems = {}
        failures = _judge_types(script, verdict.claims, problems, outcome.counts)
        if script.edited:
            _judge_mistake(script, verdict.errors, failures, outcome)
        else:
            problems |= {lines[-1]: f"is meant to run, but: {error}" for error, lines in failures}
            for error in verdict.errors:
                problems[error.line] = f"runs, but is refused: {error.text} [{error.code}]"
        for line in sorted(problems)[:1]:
            outcome.disagreements.append(Finding(script, line, problems[line]))
    return outcome


def _judge_types(script, claims, problems, counts):
    reached = set()

    def judge(line, value):
        reached.add(line)
        if line not in claims:
            problems.setdefault(line, "runs, but is taken for unreachable")
        elif not claims[line].holds(value):
            problems.setdefault(line, f"is {shown(value)}, but is said to be {claims[line].text}")

    failures = run(script, judge)
    # A body serves all sizes, so only a caller's types can be expected to be known.
    in_callers = [line for line in reached & claims.keys() if line >= script.start]
    known = sum(claims[line].is_fully_known for line in in_callers)
    counts.update({"programs": 1, "caller types": len(in_callers), "caller known": known})
    return failures


def _judge_mistake(script, errors, failures, outcome):
    """An error counts if it names the edited line, or one on the way to what a run raises."""
    wanted = {script.edited, *(line for _, lines in failures for line in lines)}
    is_caught = any(
        wanted & {each.line, *map(int, re.findall(r"\.py:(\d+)", each.text))} for each in errors
    )
    outcome.counts.update(
        {"edits": 1, "edits caught": is_caught, "edits caught once": is_caught and len(errors) == 1}
    )
    if not is_caught or len(errors) > 1:
        said = [f"{each.line}: {each.text}" for each in errors] or "nothing"
        text = f"raises {failures[0][0]}, but the checker says {said}"
        outcome.gaps.append(Finding(script, script.edited, text))
