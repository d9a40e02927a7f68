// The kernels that Python calls with arrays of any dtype. kernels.h has the rest, and the rules.
#pragma once

#include "folds.h"
#include "formula.h"

namespace typedtensor {

// strided.cpp
bool copy_over(const Target& target, const Strided& source);

// formula.cpp. Only a formula's last step may write a target, which can then be an operand too.
Arrays compute(const Formula& formula, const Arrays& operands,
               const std::vector<ElementType>& types);
bool compute_into(const Formula& formula, const Arrays& operands, const Target& target);

// reductions.cpp
std::optional<Strided> reduce(const Formula& formula, const Arrays& operands, ElementType type,
                              Fold fold, const Dims& axes, bool keepdims);

// scans.cpp. An extreme's scan gives where it last occurred. `recur` gives each value plus its
// weight times the result before it.
Strided scan(const Strided& values, Index dim, Fold fold, ElementType type);
std::optional<Strided> recur(const Strided& values, const Strided& weights, Index dim);

// indexing.cpp. With no fold, `scatter` overwrites. An index out of range makes `gather` decline.
std::optional<Strided> gather(const Strided& array, const Arrays& indices);
bool scatter(const Target& array, const Arrays& indices, const Strided& values,
             std::optional<Fold> fold);

// ranking.cpp
Array<std::int64_t> leading_indices(const Strided& rows, Index count, bool largest);

}  // namespace typedtensor
