"""Two ways to learn what the checker says of scripts: from mypy, or from the analysis alone."""

import ast
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tests.analysis.support import is_true_of, value_of
from tests.support.checker import Message
from typecheck_tests.generated import revealed
from typecheck_tests.generated.comparison import check
from typedtensor._analysis.inference import values
from typedtensor._analysis.project import Project


class Claim(NamedTuple):
    """What is said of the argument of one `reveal_type`."""

    text: str
    is_fully_known: bool
    holds: Callable[[object], bool]


class Verdict(NamedTuple):
    claims: dict[int, Claim]  # by line
    errors: list[Message]


def from_messages(messages):
    """What mypy's messages about a script come to."""
    claims = {}
    for each in messages:
        if each.text.startswith("Revealed type"):
            typ = revealed.parse(each.text)
            holds = partial(revealed.holds, typ, world={})
            claims[each.line] = Claim(ast.unparse(typ), revealed.is_fully_known(typ), holds)
    return Verdict(claims, [each for each in messages if each.severity == "error"])


def from_mypy(scripts, folder):
    """What one run of mypy says of each script."""
    return list(map(from_messages, check(scripts, folder)))


def from_analysis(scripts, folder):
    """What the analysis says of each script, with no mypy and so none of the plugin's own types."""
    project = Project([folder])
    return [_analysed(script, project, folder / script.name) for script in scripts]


def _analysed(script, project, path):
    path.write_text(script.source)
    report, claims = project.report(path.stem, path), {}
    errors = [
        Message(script.name, each.place.line, "error", each.message(lambda at: at.name), each.code)
        for each in report.findings
    ]
    for node in ast.walk(ast.parse(script.source)):
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "reveal_type":
            value = value_of(report, node.args[0])
            is_known = value is not values.ANYTHING and values.is_fully_known(value)
            claims[node.lineno] = Claim(str(value), is_known, partial(is_true_of, value))
    return Verdict(claims, errors)
