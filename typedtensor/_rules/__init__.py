"""What each op does to dtypes and shapes. The runtime and the mypy plugin both ask here.

A rule is a plain function that takes its op's parameters, under the same names and defaults. It
may leave out those that it does not read. A method's receiver is `input`.

It is given a `Spec` for each tensor, always with a concrete dtype and rank, and a tuple for each
list or tuple. Any integer may be symbolic or unknown (see `dims`), and a float or string `Opaque`.
It raises an `OpError`, or returns a `Spec`, a size, a tuple of those, `Many`, or None to leave the
declared type. If it raises anything else under mypy, the declared type stands.

An op names its rule where it is defined. `index` is the plugin's copy of that, and is generated.
"""

import importlib
import inspect
import pkgutil
from functools import cache


@cache
def load_all() -> tuple[str, ...]:
    """Import every rule, and return the source files that they came from."""
    found = pkgutil.walk_packages(__path__, f"{__name__}.")
    return tuple(inspect.getfile(importlib.import_module(module.name)) for module in found)
