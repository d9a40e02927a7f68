// Products with so few rows, as when generating text, that the right operand is not worth packing.
// It is read once, as it lies, so the speed is the memory's.
#pragma once

#include "product.h"

namespace typedtensor {

constexpr Index most_thin_rows = 12;

// Returns false, having done nothing, if the product is not of that kind.
bool multiply_if_thin(const Product& product, const Piece& piece);

}  // namespace typedtensor
