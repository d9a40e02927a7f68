"""Drawing mistakes blindly from a seed, and keeping those on which PyTorch raises."""

import ast
import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from random import Random
from typing import Final

from scripts.outside import porting
from scripts.outside.mistakes import edits
from scripts.outside.mistakes.mistake import PROGRAM, Mistake, program_of, source_of
from scripts.outside.mistakes.trials import Bench, Trace
from scripts.outside.models import Model

COUNT: Final = 5
SEED: Final = 0
_TRIES_PER_MISTAKE: Final = 20
# How often a kind is drawn in the calling program, against one in the package.
_PROGRAM_WEIGHT: Final = 0.25


def mistakes_of(model: Model, count: int = COUNT, seed: int = SEED) -> list[Mistake]:
    """A model's mistakes, each on a line of its own. They are made once, and kept in a file."""
    prepare([model], count, seed)
    entries = json.loads(_file(model, count, seed).read_text(encoding="utf-8"))
    return [Mistake(**entry | {"model": model}) for entry in entries]


def prepare(models: Sequence[Model], count: int = COUNT, seed: int = SEED) -> None:
    """Make the mistakes that are not yet in a file, importing each package once."""
    missing = [each for each in models if not _file(each, count, seed).exists()]
    for package in dict.fromkeys(each.package for each in missing):
        bench = Bench(package, "torch", "no_grad")
        with bench.process() as process:
            for model in (each for each in missing if each.package == package):
                mistakes = process.submit(_make, bench, model, count, seed).result()
                _save(mistakes, _file(model, count, seed))


def _file(model: Model, count: int, seed: int) -> Path:
    digest = hashlib.sha256(f"{_generator()} {model} {count} {seed}".encode()).hexdigest()[:12]
    return porting.folder_of(model.package) / "mistakes" / f"{model.name}-{digest}.json"


@cache
def _generator() -> str:
    """The code that decides which mistakes are made, less its comments and layout."""
    names = ("edits.py", "mistake.py", "seeding.py", "trials.py")
    return "".join(ast.dump(ast.parse(Path(__file__).with_name(n).read_bytes())) for n in names)


def _save(mistakes: list[Mistake], file: Path) -> None:
    entries = [each._asdict() | {"model": each.model.name} for each in mistakes]
    file.parent.mkdir(exist_ok=True)
    partial = file.with_suffix(f".{os.getpid()}.partial")
    partial.write_text(json.dumps(entries, indent=2), encoding="utf-8")
    partial.replace(file)


def _make(bench: Bench, model: Model, count: int, seed: int) -> list[Mistake]:
    kept: dict[tuple[str, int], Mistake] = {}
    for mistake in islice(drawn(model, bench.trace(model), seed), count * _TRIES_PER_MISTAKE):
        if (mistake.file, mistake.line) in kept:
            continue
        if (failure := bench.failure(model, mistake)) and failure.is_about_tensors:
            error = f"{failure.file}:{failure.line}: {failure.type}: {failure.message}"
            kept[mistake.file, mistake.line] = mistake._replace(error=error)
        if len(kept) == count:
            break
    return list(kept.values())


def drawn(model: Model, trace: Trace, seed: int) -> Iterator[Mistake]:
    """Edits at random: a kind, then a line that has not had that kind, then an edit to it."""
    random = Random(f"{seed} {model.package.name} {model.name}")
    kinds = _by_kind_and_line(model, trace)
    while kinds := [lines for lines in kinds if lines]:
        weights = [_PROGRAM_WEIGHT if lines[0][0].file == PROGRAM else 1 for lines in kinds]
        [lines] = random.choices(kinds, weights)
        yield random.choice(lines.pop(random.randrange(len(lines))))


def _by_kind_and_line(model: Model, trace: Trace) -> list[list[list[Mistake]]]:
    program: Trace = {PROGRAM: {i + 1: {} for i in range(program_of(model).count("\n"))}}
    kinds: defaultdict[str, dict[tuple[str, int], list[Mistake]]] = defaultdict(dict)
    for file, scopes in sorted((trace | program).items()):
        source = source_of(model, file)
        lines = source.split("\n")
        operators = edits.IN_PROGRAMS if file == PROGRAM else edits.IN_PACKAGES
        for kind, (line, new) in sorted(set(edits.edits(source, scopes, operators))):
            mistake = Mistake(model, file, line, lines[line - 1], new, kind)
            kinds[kind].setdefault((file, line), []).append(mistake)
    return [list(lines.values()) for lines in kinds.values()]
