"""The ops that have no ONNX form. A new op is given one, or is named here."""

# An in-place form goes with its plain op. Those that read values, or draw them, are here too.
_NAMES = """
allclose angle as_complex as_float as_int backward bernoulli bincount bitwise_left_shift
bitwise_right_shift contains copysign cumprod digamma equal erfinv exponential_
fake_quantize_per_channel_affine fake_quantize_per_tensor_affine fill_diagonal_ frexp from_numpy
frombuffer gradient i0 igamma igammac imag item ldexp lgamma logspace median mode multinomial
mvlgamma nanmedian nextafter normal polar polygamma rand rand_like randint randint_like randn
randn_like randperm rleft_shift rright_shift signbit to_complex128 to_complex64 truth uniform_
unique view_as_complex view_as_real vision.make_grid vision.write_image
"""
UNLOWERED = frozenset(_NAMES.split())
# These have rules, and reach the tracer as other ops.
SPELLINGS = frozenset(["T", "__eq__", "__ne__", "data", "mH", "numel", "shape", "size"])
