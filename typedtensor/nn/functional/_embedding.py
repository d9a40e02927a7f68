"""From indices to vectors."""

from typedtensor._rules.errors import OutOfRangeError
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.tensor import Tensor


@fusable
def lookup_rows(weight: Tensor, indices: Tensor, padding_idx: int | None) -> Tensor:
    """The row of a matrix for each Int64 index. The padding row gets no gradient."""
    require_below(len(weight), indices, "indices")
    rows = weight[indices.flatten()].reshape(*indices.shape, weight.shape[1])
    if padding_idx is None:
        return rows
    return rows.where((indices != padding_idx).unsqueeze(-1), rows.detach())


def require_below(count: int, indices: Tensor, name: str) -> None:
    """Refuse indices that are negative or too large. One value is read on the host."""
    array = indices._array
    outside = (array < 0) | (array >= count)
    if outside.any():
        raise OutOfRangeError(f"needs {name} from 0 to {count - 1}, got {int(array[outside][0])}")
