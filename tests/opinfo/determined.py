"""What to compare of the decompositions that are unique only up to signs, phases or order."""


def _of_results(summary):
    return lambda function: lambda *args, **kwargs: summary(function(*args, **kwargs))


def _svd(factors):
    u, s, vh = factors
    left, right = u[..., : s.shape[-1]], vh[..., : s.shape[-1], :]
    return u.shape[-1], vh.shape[-2], left.abs(), s, right.abs(), left @ right


def _order(values):
    """Conjugates have one real part, so the imaginary one counts too."""
    return (values.real + 0.37 * values.imag).detach().argsort(-1)


def _eig(pairs):
    values, vectors = pairs
    order = _order(values)
    return values.gather(-1, order), vectors.abs().gather(
        -1, order[..., None, :].expand_as(vectors)
    )


DETERMINED = {
    "linalg.eig": _of_results(_eig),
    "linalg.eigh": _of_results(lambda pairs: (pairs[0], pairs[1].abs())),
    "linalg.eigvals": _of_results(lambda values: values.gather(-1, _order(values))),
    "linalg.svd": _of_results(_svd),
}
