"""What to write in place of the PyTorch names that are left out on purpose."""

from typing import Final, NoReturn

_TYPED_CONSTRUCTOR: Final = "use tt.tensor(data, dtype=...) to make one, and .to(dtype) to convert"
_FIXED_DEFAULT: Final = "the default float is always tt.float32; pass dtype= for another"
_NO_AUTOCAST: Final = "use `with tt.mixed_precision():`, which needs no scaling of the loss"

_INSTEAD: Final = {
    "typedtensor": {
        **{
            f"{kind}Tensor": _TYPED_CONSTRUCTOR
            for kind in ("Bool", "Byte", "Double", "Float", "Half", "Int", "Long")
        },
        "amp": _NO_AUTOCAST,
        "autocast": _NO_AUTOCAST,
        "compile": "call the model as it is",
        "dtype": "the class of all dtypes is tt.DType",
        "get_default_dtype": _FIXED_DEFAULT,
        "set_default_dtype": _FIXED_DEFAULT,
        "Size": "a shape is a plain tuple",
        "utils": "datasets and loaders are in typedtensor.data",
    },
    "typedtensor.autograd": {"set_detect_anomaly": "use `with tt.autograd.detect_anomaly():`"},
    "typedtensor.optim": {
        "lr_scheduler": "set optimizer.lr = schedule(step), with optim.CosineAnnealing or its like"
    },
}


def refuse_name(module: str, name: str) -> NoReturn:
    """Raise the error for a name that a module lacks."""
    advice = _INSTEAD[module].get(name)
    raise AttributeError(
        f"module {module!r} has no attribute {name!r}" + (f"; {advice}" if advice else "")
    )


class LeftOut:
    """Stands in a class for a method that it lacks, and says what to do instead."""

    def __init__(self, advice: str) -> None:
        self._advice = advice

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> "LeftOut":
        if instance is None:  # for tools that list a class's members
            return self
        raise AttributeError(f"{owner.__name__} has no attribute {self._name!r}; {self._advice}")
