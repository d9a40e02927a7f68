"""Looking for mistakes in one piece of code, by trying it with its choices made in several ways."""

from collections.abc import Callable
from typing import Final, NamedTuple

from typedtensor._analysis.findings import Finding
from typedtensor._analysis.trials import Question, Trial
from typedtensor._rules.sizes.dims import Symbolic

_MOST_CHOICES: Final = 12


class Outcome(NamedTuple):
    """What one trial has shown."""

    trial: Trial
    findings: list[Finding]
    gaps: dict[Symbolic, Finding]
    is_complete: bool  # it had the steps to follow every call


def search(attempt: Callable[[Trial], Outcome], can_go_on: Callable[[], bool]) -> list[Finding]:
    """The mistakes that show with the usual choices, or with one of them turned round."""
    outcomes: dict[frozenset[Question], Outcome] = {}

    def outcome(turned: frozenset[Question]) -> Outcome:
        if turned not in outcomes:
            outcomes[turned] = attempt(Trial(turned))
        return outcomes[turned]

    def is_a_mistake(finding: Finding, turned: frozenset[Question]) -> bool:
        """What goes away with either of two choices only says that those two belong together."""
        asked = outcome(turned).trial.asked
        others = (outcome(turned ^ {each}) for each in asked[-_MOST_CHOICES:])
        cures = sum(all(each.op != finding.op for each in other.findings) for other in others)
        return (cures <= 1 and len(asked) <= _MOST_CHOICES) or cures == 0

    usual = outcome(frozenset())
    tried = [frozenset[Question]()]
    for question in usual.trial.asked[: -_MOST_CHOICES - 1 : -1]:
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
