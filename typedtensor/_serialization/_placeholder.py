"""What `load` gives in place of an object that only running code could make."""

from dataclasses import dataclass
from typing import Any


@dataclass(eq=False, repr=False)
class Placeholder:
    """Stands for an object in a PyTorch file, and holds what was saved of it as plain data.

    `name` is the dotted name of its class, or of the function that would have made it, and `args`
    are the arguments: None if the class or function was itself the value. `state` is usually the
    dict of its attributes. A subclass of dict or list has its `contents`, which a subscript reads.
    """

    name: str
    args: tuple[Any, ...] | None = None
    state: Any = None
    contents: Any = None

    __iter__ = None  # or Python would iterate by subscripts

    def __getitem__(self, key: Any) -> Any:
        if self.contents is None:
            raise TypeError(f"{self!r} has no items; what was saved of it is in .args and .state")
        return self.contents[key]

    def __repr__(self) -> str:
        return f"<placeholder for {self.name}>"
