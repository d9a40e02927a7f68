"""Looking for mistakes in one piece of code, by trying it with its choices made in several ways."""

from collections.abc import Callable
from functools import cache
from typing import Final, NamedTuple

from typedtensor._analysis.findings import Finding
from typedtensor._analysis.trials import COUNTS, ON_A_GPU, Question, Trial
from typedtensor._rules.sizes.dims import Symbolic

_MOST_CHOICES: Final = 12


class Outcome(NamedTuple):
    """What one trial has shown."""

    trial: Trial
    findings: list[Finding]
    gaps: dict[Symbolic, Finding]
    is_complete: bool  # it had the steps to follow every call


def search(
    attempt: Callable[[Trial], Outcome], can_go_on: Callable[[], bool], *, is_guarded: bool = False
) -> list[Finding]:
    """The mistakes that show with the usual choices, or with one of them turned round.

    Code that is guarded by a test for a GPU need be right for only one answer to that.
    """

    @cache
    def outcome(turned: frozenset[Question], count: int = COUNTS[0]) -> Outcome:
        return attempt(Trial(turned, count))

    def is_a_mistake(finding: Finding, turned: frozenset[Question]) -> bool:
        def is_cured(other: Outcome) -> bool:
            return all(each.op != finding.op for each in other.findings)

        trial = outcome(turned).trial
        if trial.has_made_up_a_count and any(is_cured(outcome(turned, n)) for n in COUNTS[1:]):
            return False
        if trial.refusals > usual.trial.refusals:
            return False  # the code is not meant for that choice
        if is_guarded and is_cured(outcome(turned ^ {ON_A_GPU})):
            return False
        # What goes away with either of two choices only says that those two belong together.
        choices = [each for each in trial.asked if each != ON_A_GPU]  # which nobody chooses
        cures = sum(is_cured(outcome(turned ^ {each})) for each in choices[-_MOST_CHOICES:])
        return cures <= (len(choices) <= _MOST_CHOICES)

    usual = outcome(frozenset())
    tried = [frozenset[Question]()]
    questions = sorted(usual.trial.asked, key=lambda each: each == ON_A_GPU)[::-1]
    for question in questions[:_MOST_CHOICES]:
        if usual.gaps or can_go_on():
            tried.append(frozenset([question]))
            outcome(tried[-1])
    found = {each: turned for turned in reversed(tried) for each in outcome(turned).findings}
    mistakes = [each for each, turned in found.items() if is_a_mistake(each, turned)]
    is_thorough = len(tried) > len(usual.trial.asked) and not found
    return mistakes + (_coincidences([outcome(each) for each in tried]) if is_thorough else [])


def _coincidences(outcomes: list[Outcome]) -> list[Finding]:
    """The first place at which, whatever the choices, two arguments must happen to be equal."""
    return [
        finding
        for gap, finding in outcomes[0].gaps.items()
        if all(
            each.is_complete and gap in each.gaps and each.trial.says_nothing_of(gap)
            for each in outcomes
        )
    ][:1]
