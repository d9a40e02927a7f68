"""The base of all layers and models, and hooks for every module at once."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from typedtensor._advice import missing_name
from typedtensor._hooks import Hook, HookHandle
from typedtensor.nn import Module as Module
from typedtensor.nn._hooks import EVERY_MODULE


def register_module_forward_pre_hook(hook: Callable[..., object]) -> HookHandle:
    """`register_forward_pre_hook` for every module. It runs before their own."""
    return HookHandle(EVERY_MODULE, Hook("before forward", hook))


def register_module_forward_hook(
    hook: Callable[..., object], *, with_kwargs: bool = False, always_call: bool = False
) -> HookHandle:
    """`register_forward_hook` for every module. It runs before their own."""
    return HookHandle(EVERY_MODULE, Hook("after forward", hook, with_kwargs, always_call))


def register_module_full_backward_pre_hook(hook: Callable[..., object]) -> HookHandle:
    """`register_full_backward_pre_hook` for every module. It runs before their own."""
    return HookHandle(EVERY_MODULE, Hook("before backward", hook))


def register_module_full_backward_hook(hook: Callable[..., object]) -> HookHandle:
    """`register_full_backward_hook` for every module. It runs before their own."""
    return HookHandle(EVERY_MODULE, Hook("after backward", hook))


if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)
