"""The parameters of the installed CuPy's functions, many of which are compiled."""

import ast
import inspect
import re
from functools import cache


def parsed(line):
    """A signature from a line that Cython wrote, such as `f(self, int axis=-1) -> int`."""
    inside = re.search(r"\((.*)\)", line.partition(" -> ")[0])[1].replace("\\", "")
    untyped = re.sub(r"(^|, )(?:[\w.]+ )+(?=\w)", r"\1", inside)
    arguments = ast.parse(f"def f({untyped}): ...").body[0].args
    plain = ast.Constant(None)
    arguments.defaults = [plain for _ in arguments.defaults]
    arguments.kw_defaults = [default and plain for default in arguments.kw_defaults]
    for argument in (*arguments.args, *arguments.kwonlyargs):
        argument.annotation = None
    return inspect.signature(eval(f"lambda {ast.unparse(arguments)}: None"))


@cache
def signature_of(function):
    first_line = (function.__doc__ or "").partition("\n")[0]
    if not inspect.isfunction(function) and re.match(r"[\w.]+\(.*\)", first_line):
        return parsed(first_line)
    return inspect.signature(function)
