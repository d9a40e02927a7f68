"""The machinery beneath every op: the Tensor class, its memory, dispatch and recording."""
