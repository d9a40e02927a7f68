"""Which of PyTorch's ops we share, and how to call each spelling of one in both libraries."""

import operator
import random
import types
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db

import typedtensor as tt
from tests.opinfo.determined import DETERMINED


class Form(NamedTuple):
    """One spelling of an op: a function, a method or an operator, in place or not."""

    name: str
    ours: Callable
    theirs: Callable
    in_place: bool = False
    is_operator: bool = False

    def takes(self, sample):
        """Whether a user could write the sample in this spelling."""
        needs_tensor = self.is_operator or self.name.startswith(("Tensor.", "__"))
        if needs_tensor and not torch.is_tensor(sample.input):
            return False
        return not (self.is_operator and sample.kwargs)


def forms_of(info):
    """Every spelling of an OpInfo's op that we have too, each implementation once."""
    forms = {}
    for each in (info, *info.aliases):
        short = each.name.rpartition(".")[2]
        function, method = _find(tt, each.name), _find(tt.Tensor, each.name)
        for name, ours, theirs, in_place in (
            (each.name, function or method, each.op, False),
            (f"Tensor.{short}", method, each.method_variant, False),
            (f"Tensor.{short}_", _find(tt.Tensor, f"{each.name}_"), each.inplace_variant, True),
        ):
            if ours is None or theirs is None:
                continue
            if _is_adapter(theirs):
                if function is None and each.name in _names_read_from_torch(theirs):
                    continue
                form = Form(name, _rebound(theirs, tt), _rebound(theirs, torch), in_place)
            else:
                form = Form(name, ours, theirs, in_place or short.endswith("_"))
            if determined := DETERMINED.get(info.name):
                form = form._replace(ours=determined(form.ours), theirs=determined(form.theirs))
            forms.setdefault(ours, form)
    for symbol, in_place in (info.operator_variant, False), (info.inplace_operator_variant, True):
        name = symbol and f"__{symbol.__name__.rstrip('_')}__"
        if name and hasattr(operator, name) and (ours := _find(tt.Tensor, name)):
            forms.setdefault(ours, Form(name, symbol, symbol, in_place, is_operator=True))
    return list(forms.values())


def _find(namespace, dotted):
    found = reduce(lambda outer, name: getattr(outer, name, None), dotted.split("."), namespace)
    # `tt.float` is a dtype, and `Tensor.__ror__` may be that of `type`.
    return found if isinstance(found, types.FunctionType | property) else None


def _is_adapter(function):
    """Whether the database wraps the op, to reorder its arguments or to seed it."""
    return (getattr(function, "__module__", None) or "").startswith("torch.testing")


def _names_read_from_torch(adapter):
    names = adapter.__code__.co_names
    return names if "torch" in names and "Tensor" not in names else ()


def _rebound(adapter, library):
    """The adapter with `library` for torch, and with no seeding, so that draws can be noticed."""
    names = adapter.__globals__ | {"torch": library, "wrapper_set_seed": operator.call}
    rebound = types.FunctionType(
        adapter.__code__, names, None, adapter.__defaults__, adapter.__closure__
    )
    rebound.__kwdefaults__ = adapter.__kwdefaults__
    return rebound


SHARED = {info.full_name: info for info in op_db if forms_of(info)}


def seed_everything():
    torch.manual_seed(0)
    random.seed(0)
    np.random.seed(0)


def samples_of(info, dtype, tracked):
    seed_everything()
    return list(info.sample_inputs_func(info, "cpu", dtype, tracked))
