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
data_ptr from_dlpack numpy to_dlpack tolist
"""
UNLOWERED = frozenset(_NAMES.split())
# These have rules, and reach the tracer as other ops.
SPELLINGS = frozenset(["numel", "shape", "size"])
# Steps of other ops, of the backward pass and of optimizers. A model calls none of them itself.
_INNER_NAMES = """
add_gradient_ copy_of_gradient erased_at first_gradient fused_gradients i1 spread_at taken_at
where_positive
nn.blend_ nn.convolve nn.convolve_to_input nn.convolve_to_weight nn.max_unpool nn.resampled
nn.spread_over_windows nn.window_sums nn.with_margins optim.average_in_ optim.update_
"""
INNER = frozenset(_INNER_NAMES.split())
