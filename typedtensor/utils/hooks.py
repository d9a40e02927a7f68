"""The class of the handle that registering a hook gives, under PyTorch's name."""

from typedtensor._hooks import HookHandle

RemovableHandle = HookHandle
