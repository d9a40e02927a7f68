"""Running a program, with or without a mistake, in a fork of a process that has done the imports.

That process is set up by `comparison.use`, for either library. No file is written: a mistake in
the package replaces the code of the functions that were imported from its file.
"""

import gc
import importlib
import inspect
import linecache
import random
import re
import resource
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, suppress
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any, Final, NamedTuple, TypeAlias, TypeVar

from scripts.outside import comparison, porting
from scripts.outside.mistakes.edits import Role, Scope
from scripts.outside.mistakes.mistake import PROGRAM, Mistake, program_of
from scripts.outside.models import Model, Package

T = TypeVar("T")
Trace: TypeAlias = dict[str, dict[int, Scope]]

# A mistake can ask for any amount of work.
_LIMITS: Final = {resource.RLIMIT_CPU: 30, resource.RLIMIT_DATA: 6 << 30}


class Failure(NamedTuple):
    """An exception, at the last line of the package or the program that it passed through."""

    file: str
    line: int
    type: str
    message: str
    is_about_tensors: bool


KILLED: Final = Failure(PROGRAM, 1, "Killed", "it crashed, or went over its limits", False)


class Bench(NamedTuple):
    """Where a package's models run. All methods but `process` are for use in that process."""

    package: Package
    library: str
    mode: str  # the library's context manager under which a program runs

    @property
    def folder(self) -> Path:
        return porting.folder_of(self.package) / ("original" if self._is_torch else "ported")

    @property
    def _is_torch(self) -> bool:
        return self.library == "torch"

    def process(self) -> ProcessPoolExecutor:
        folder = (porting.fetched if self._is_torch else porting.ported)(self.package)
        return ProcessPoolExecutor(1, get_context("spawn"), comparison.use, (self.library, folder))

    def trace(self, model: Model) -> Trace:
        """The lines of the package that run when the model is built and called."""
        self._import(model)
        trace, modules = _in_fork(self._traced, model)
        for name in modules:  # what is imported on first use would be imported by every fork
            with suppress(ImportError):
                importlib.import_module(name)
        return trace

    def failure(self, model: Model, mistake: Mistake | None = None) -> Failure | None:
        """What the program raises, if anything."""
        self._import(model)
        if mistake and mistake.file != PROGRAM:
            _functions_in(self.folder / mistake.file)  # is remembered for the forks
        try:
            return _in_fork(self._failure, model, mistake)
        except BrokenProcessPool:
            return KILLED

    def _import(self, model: Model) -> None:
        importlib.import_module(self.library).set_num_threads(1)
        exec(self._ported(model.imports), {})

    def _ported(self, source: str) -> str:
        return source if self._is_torch else porting.with_our_imports(source)

    def _run(self, program: str) -> None:
        library = importlib.import_module(self.library)
        random.seed(0)
        library.manual_seed(0)
        mode: AbstractContextManager[object] = getattr(library, self.mode)()
        with mode:
            exec(compile(self._ported(program), self.folder / PROGRAM, "exec"), {})

    def _traced(self, model: Model) -> tuple[Trace, list[str]]:
        trace: Trace = {}
        imported, library = set(sys.modules), sys.modules[self.library]

        def note(frame: FrameType, event: str, _: object) -> Any:
            file = self._file_of(frame)
            if not file or not frame.f_code.co_flags & inspect.CO_NEWLOCALS:  # not a function
                return None
            if event == "line" and frame.f_lineno not in trace.setdefault(file, {}):
                trace[file][frame.f_lineno] = _scope(frame.f_locals, library)
            return note

        sys.settrace(note)
        self._run(program_of(model))
        sys.settrace(None)
        return trace, [name for name in sys.modules if name not in imported]

    def _failure(self, model: Model, mistake: Mistake | None) -> Failure | None:
        program = program_of(model)
        if mistake and mistake.file == PROGRAM:
            program = mistake.text()
        try:
            if mistake and mistake.file != PROGRAM:
                _replace_code(self.folder / mistake.file, self._ported(mistake.text()))
            self._run(program)
        except Exception as error:
            frames = list(traceback.walk_tb(error.__traceback__))
            places = [(file, line) for frame, line in frames if (file := self._file_of(frame))]
            file, line = places[-1] if places else (PROGRAM, 1)
            is_about_tensors = bool(places) and _is_about_tensors(error, *frames[-1])
            return Failure(file, line, type(error).__name__, str(error).strip(), is_about_tensors)
        return None

    def _file_of(self, frame: FrameType) -> str | None:
        return _relative(frame.f_code.co_filename, self)


@cache
def _relative(filename: str, bench: Bench) -> str | None:
    path = Path(filename)
    return str(path.relative_to(bench.folder)) if path.is_relative_to(bench.folder) else None


def _in_fork(function: Callable[..., T], *args: object) -> T:
    with ProcessPoolExecutor(1, get_context("fork"), _confine) as fork:
        return fork.submit(function, *args).result()


def _confine() -> None:
    gc.disable()  # a collection would copy every page of the parent
    warnings.simplefilter("ignore")
    for kind, limit in _LIMITS.items():
        resource.setrlimit(kind, (limit, limit))


def _scope(variables: dict[str, Any], library: Any) -> Scope:
    def role(value: object) -> Role | None:
        if isinstance(value, library.nn.Module):
            return None if isinstance(value, library.nn.ModuleList) else "layer"
        if isinstance(value, library.Tensor):
            return "tensor"
        return "size" if type(value) is int else None

    own = getattr(variables.get("self"), "__dict__", {})
    members = own | own.get("_modules", {}) | own.get("_parameters", {}) | own.get("_buffers", {})
    values = variables | {f"self.{k}": v for k, v in members.items() if k.isidentifier()}
    return {k: its for k, v in values.items() if k not in ("self", "_") and (its := role(v))}


@cache
def _functions_in(file: Path) -> list[FunctionType]:
    name = str(file)
    functions = (each for each in gc.get_objects() if type(each) is FunctionType)
    return [each for each in functions if each.__code__.co_filename == name]


def _replace_code(file: Path, source: str) -> None:
    def within(code: CodeType) -> Iterator[CodeType]:
        for each in code.co_consts:
            if isinstance(each, CodeType):
                yield from (each, *within(each))

    module = compile(source, file, "exec")
    codes = {(each.co_qualname, each.co_firstlineno): each for each in within(module)}
    for function in _functions_in(file):
        if (old := function.__code__).co_name != "<lambda>":  # a line may hold several
            function.__code__ = codes[old.co_qualname, old.co_firstlineno]


def _is_about_tensors(error: Exception, frame: FrameType, line: int) -> bool:
    """Whether it is more than a slip in plain Python, such as a missing name or argument."""
    if isinstance(error, RecursionError) or re.search(r'allocate|"forward"|^list ', str(error)):
        return False
    if isinstance(error, RuntimeError):
        return True
    if not isinstance(error, ValueError | IndexError | AssertionError):
        return False
    module = frame.f_globals.get("__name__", "")
    if module.startswith(("torch", "einops")):
        return not module.endswith("container")
    # It comes from a compiled op, or from a line that checks or unpacks a shape.
    text = linecache.getline(frame.f_code.co_filename, line)
    return bool(
        re.search(r"(?i)dimension|tensor|shape", str(error))
        or re.search(r"\.(shape|size\(|ndim|dim\(|chunk|split|unbind)", text)
    )
