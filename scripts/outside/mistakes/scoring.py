"""Counting the mistakes that a judge catches, and the errors that it finds in correct code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from scripts.outside.mistakes.judges import Error, Judge, NoVerdictError
from scripts.outside.mistakes.mistake import Mistake
from scripts.outside.models import Model


@dataclass
class Score:
    false_errors: set[Error] = field(default_factory=set)
    # Each mistake, with the errors that it draws and the correct code does not.
    drawn: dict[Mistake, list[Error]] = field(default_factory=dict)
    # How often the judge crashed, or changed its mind about the correct code.
    faults: int = 0

    def add(self, other: "Score") -> None:
        self.false_errors |= other.false_errors
        self.drawn |= other.drawn
        self.faults += other.faults

    @property
    def misses(self) -> list[Mistake]:
        return [mistake for mistake, errors in self.drawn.items() if not errors]

    def __str__(self) -> str:
        caught = len(self.drawn) - len(self.misses)
        alone = sum(len(errors) == 1 for errors in self.drawn.values())
        return (
            f"{caught} of {len(self.drawn)} caught ({caught / max(len(self.drawn), 1):.0%}), "
            f"{alone} by exactly one error; errors on the correct code: {len(self.false_errors)}"
            + (f"; faults of the judge: {self.faults}" if self.faults else "")
        )


def score_of(
    judge: Judge, model: Model, mistakes: Sequence[Mistake], say: Callable[[str], None]
) -> Score:
    """Judge a model's correct code and each of its mistakes. One with no verdict is a miss."""
    score = Score(drawn={each: [] for each in mistakes})

    def errors_with(mistake: Mistake | None) -> list[Error] | None:
        try:
            return judge(model, mistake)
        except NoVerdictError as error:
            say(f"FAULT  {model.name}: no verdict: {error}")
            score.faults += 1
            return None

    if (correct := errors_with(None)) is None:
        return score
    score.false_errors = set(correct)
    # A false error stays false when a mistake changes the sizes in its message.
    places = {(each.file, each.line, each.code) for each in correct}
    for mistake in mistakes:
        errors = errors_with(mistake) or []
        score.drawn[mistake] = [e for e in errors if (e.file, e.line, e.code) not in places]
        count = len(score.drawn[mistake])
        say(f"caught {title(mistake)}: errors: {count}" if count else f"MISSED {title(mistake)}")
    # An error that outlived its mistake would have been credited to the next.
    if (again := errors_with(None)) is not None and (changed := set(again) ^ set(correct)):
        say(f"FAULT  {model.name}: only one of two checks of the correct code gave {min(changed)}")
        score.faults += 1
    return score


def title(mistake: Mistake) -> str:
    return f"{mistake.model.name}: {mistake.file}:{mistake.line}: {mistake.kind}"
