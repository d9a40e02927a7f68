"""`op` under the names of the dtype rules, which checkers without the plugin can follow."""

from typedtensor._tensor.dispatch import op

promoted_op = op
division_op = op
float_promoted_op = op
sum_op = op
inexact_op = op
real_part_op = op
