"""The documented names of PyTorch that we lack, in groups that share what to write instead."""

from typing import Final, NamedTuple


class Group(NamedTuple):
    """Names that are left out for one reason."""

    title: str
    advice: str
    # Separated by spaces, under the path of their module or class within the package.
    names: dict[str, str]


NO_AUTOCAST: Final = "use `with tt.mixed_precision():`, which needs no scaling of the loss"
TO_CONVERT: Final = "build the model with dtype=, or take a copy with nn.converted(model, dtype)"

GROUPS: Final = (
    Group(
        "Changing a shape in place",
        "a tensor's shape never changes; assign the result of the plain op",
        {"Tensor": "resize_ squeeze_ t_ transpose_ unsqueeze_"},
    ),
    Group("Changing a dtype in place", TO_CONVERT, {"nn.Module": "bfloat16 double half"}),
    Group(
        "Global defaults",
        "the default is always tt.float32 on the CPU; pass dtype= and device=",
        {"": "set_default_device set_default_dtype set_default_tensor_type"},
    ),
    Group("Hooks", "use register_full_backward_hook", {"nn.Module": "register_backward_hook"}),
    Group(
        "Anomaly detection",
        "use `with tt.autograd.detect_anomaly():`",
        {"autograd": "set_detect_anomaly"},
    ),
)
