"""How an op that is written for one sample is carried out for a batch of them."""

# Each of these enters its rules in `rules.BATCHING_RULES`.
from typedtensor.func._batching import creation, indexing, layers, matrices, shapes  # noqa: F401
