"""One way that a run may go, where that hangs on what is given from outside.

To look for mistakes, the analysis answers each question about a flag, an optional argument or two
sizes one way and keeps to it. It then runs again with one answer turned round.
"""

from typing import Final, TypeAlias

from typedtensor._analysis.inference.values import Value
from typedtensor._analysis.state.objects import MISSING, Choice, Given
from typedtensor._rules.sizes.dims import Dim, Symbol, Symbolic, substituted, symbols_of

Question: TypeAlias = tuple[Given | Symbolic, Value]

HAS_A_GPU: Final = Choice(Given("a GPU", "a GPU"), default=True)
ON_A_GPU: Final[Question] = HAS_A_GPU.subject, HAS_A_GPU.value
COUNTS: Final = (3, 4, 2, 5)  # for a number of layers or of steps that has no default


class Trial:
    """The answers of one run."""

    def __init__(self, turned: frozenset[Question] = frozenset(), count: int = COUNTS[0]) -> None:
        self._count = count
        self.has_made_up_a_count = False
        self.has_chosen_a_device = False  # where a test that it did not answer had left two
        self.refusals = 0  # paths that the code itself has ended, as with a `raise`
        self.turned = turned  # the questions that do not get their default answer
        self.asked: list[Question] = []
        self.has_guessed = False  # so what it infers is not true of every run
        self.compared: list[set[Symbol]] = []  # the sizes that each test or assert relates
        self.sizes: dict[Symbol, Dim] = {}
        self._answers: dict[Question, bool] = {}
        self._values: dict[Given, Value] = {}
        self._nonzero: list[Symbolic] = []

    @property
    def lacks_a_gpu(self) -> bool:
        """Whether it is the run on a machine with none."""
        return ON_A_GPU in self.turned

    def answer(self, choice: Choice, *, may_turn: bool, assumed: bool | None = None) -> bool:
        """Whether a test passes. With `assumed`, the run goes on only if it has that answer."""
        self.has_guessed = True
        subject = choice.subject
        if isinstance(subject, Given) and subject in self._values:
            known = self._values[subject]
            holds = bool(known) if choice.value is MISSING else bool(known == choice.value)
            return holds != choice.is_negated
        question = subject, choice.value
        if question not in self._answers:
            holds = choice.default != (question in self.turned)
            if assumed is not None:
                holds = assumed != choice.is_negated
            elif may_turn:
                self.asked.append(question)
            self._answers[question] = holds
            self._note(choice, holds)
        return self._answers[question] != choice.is_negated

    def _note(self, choice: Choice, holds: bool) -> None:
        subject = choice.subject
        if isinstance(subject, Given):
            if holds and choice.value is not MISSING:
                self._values[subject] = choice.value
        elif not holds:
            self._nonzero.append(subject)
        else:
            for each in symbols_of(subject):
                value = Symbolic.of(each) - subject
                if isinstance(value, int):
                    self.sizes[each] = value

    def has_answered_for(self, size: Dim) -> bool:
        """Whether an answer so far may bear on a size."""
        subjects = (each.size if isinstance(each, Given) else each for each, _ in self._answers)
        return any(not symbols_of(size).isdisjoint(symbols_of(each)) for each in subjects)

    def known(self, size: Dim) -> Dim:
        """A size, with the numbers that the trial has given to symbols."""
        return substituted(size, self.sizes) if self.sizes else size

    def counted(self, size: Dim) -> Dim:
        """A size that the run must count out, with a number for each free symbol in it."""
        for symbol in sorted(symbols_of(self.known(size)), key=repr):
            if isinstance(given := symbol.identity, Given):
                self.has_guessed = True
                self.has_made_up_a_count |= given.usual is None
                candidates = (given.usual or self._count, *COUNTS)
                self.sizes[symbol] = next((n for n in candidates if self._admits(symbol, n)), 7)
        return self.known(size)

    def _admits(self, symbol: Symbol, size: int) -> bool:
        return all(substituted(gap, self.sizes | {symbol: size}) != 0 for gap in self._nonzero)

    def says_nothing_of(self, gap: Symbolic) -> bool:
        """Whether no test relates the sizes in a gap."""
        return not any(symbols_of(gap) <= each for each in self.compared)


def coincidence(gap: Symbolic) -> tuple[str, str] | None:
    """The two separate arguments whose being equal closes a gap, if there are such."""
    match sorted(symbols_of(gap), key=repr):
        case [Symbol(identity=Given() as one) as left, Symbol(identity=Given() as other) as right]:
            are_siblings = one.family == other.family != "" and one.name != other.name
            if are_siblings and _closes_only_if_equal(gap, left, right):
                return one.name, other.name
    return None


def _closes_only_if_equal(gap: Symbolic, left: Symbol, right: Symbol) -> bool:
    """One that a multiple closes too only says that a size divides another, as groups do."""
    multiples = ({left: 2 * Symbolic.of(right)}, {right: 2 * Symbolic.of(left)})
    is_closed = substituted(gap, {left: Symbolic.of(right)}) == 0
    return is_closed and all(substituted(gap, each) != 0 for each in multiples)


def is_about_an_input(choice: Choice) -> bool:
    """Whether it asks if a dim of an unknown tensor is some size, which is seldom so."""
    symbols = symbols_of(choice.subject) if isinstance(choice.subject, Symbolic) else ()
    return any(
        isinstance(each.identity, Given) and ".shape." in each.identity.key for each in symbols
    )


def is_positive(size: Dim) -> bool:
    """Whether a trial takes a size to be above zero: it is a sum of multiples of arguments."""
    return (
        isinstance(size, Symbolic)
        and all(isinstance(each, Symbol) for each in size.factors)
        and all(coefficient > 0 for _, coefficient in size.terms)
    )
