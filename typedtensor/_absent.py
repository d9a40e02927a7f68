"""Saying what to write instead when an import of one of PyTorch's modules finds none of ours."""

import sys


class _LastFinder:
    """Is asked only for the modules that no other finder has."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        # `importlib.util.find_spec` only asks whether there is one, and must not raise.
        if name.startswith("typedtensor.") and sys._getframe(2).f_code.co_name != "find_spec":
            from typedtensor._advice import advice_on_module

            if advice := advice_on_module(name):
                raise ModuleNotFoundError(f"No module named {name!r}; {advice}", name=name)


def explain_missing_modules() -> None:
    """From here on, add the advice to the error of such an import."""
    sys.meta_path.append(_LastFinder())
