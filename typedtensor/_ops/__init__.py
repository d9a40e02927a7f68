"""The ops on tensors, by family. Importing any of them loads all, and gives Tensor its methods."""

from typedtensor._ops.assembly import assemble

assemble()
