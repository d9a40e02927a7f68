"""Each distribution has a rule, which the plugin finds, and which says what runs."""

import inspect

import pytest

from tests.distributions.cases import CASES, names_in_both
from typedtensor import distributions
from typedtensor._rules import distributions as rules
from typedtensor._tensor.inference import describe

CLASSES = {
    name: each
    for name, each in vars(distributions).items()
    if inspect.isclass(each) and distributions.Distribution in each.__mro__[1:]
}


def test_every_class_has_a_rule_and_a_case():
    assert CLASSES.keys() == rules.CONSTRUCTORS.keys() == {each.split("(")[0] for each in CASES}


def by_rule(name):
    """Stands in for a class: it gives the rule's answer, from arguments named as the class's."""

    def law(*args, **kwargs):
        rule, given = (
            rules.CONSTRUCTORS[name],
            inspect.signature(CLASSES[name]).bind(*args, **kwargs),
        )
        wanted = inspect.signature(rule).parameters
        return rule(
            **{key: describe(each) for key, each in given.arguments.items() if key in wanted}
        )

    return law


@pytest.mark.parametrize("code", [each for each in CASES if not each.startswith("Transformed")])
def test_the_rules_give_the_dtypes_and_shapes_that_run(code):
    names = names_in_both()[0]
    it, law = eval(code, names), eval(code, names | {name: by_rule(name) for name in CLASSES})
    drawn = it.sample((5, 1))
    assert describe(drawn) == rules.sample(law, (5, 1))
    narrow = drawn.float()
    assert describe(it.log_prob(narrow)) == rules.log_prob(law, describe(narrow))
