// Matrix products whose rows and columns may each span several dims. That covers batched and
// transposed matrices, and the windows of an image with no copy of them.
#pragma once

#include "formats.h"

namespace typedtensor {

template <class T>
struct Matrices {
  Pointer<T> data;
  Axis rows, columns;
  Axis batch = {};

  Matrices transposed() const { return {data, columns, rows, batch}; }
  template <class Other>
  operator Matrices<Other>() const {
    return {data, rows, columns, batch};
  }
};

// An operand is widened a block at a time, so 16-bit weights are never whole in float32.
using Operand = Matrices<const AnyFloat>;

// A right operand that is packed once, for many products on one thread with it or with its top
// left corner.
class PackedMatrix {
 public:
  PackedMatrix(Index rows, Index columns);

  void fill(const Operand& matrix);
  // Where a row starts in the panel that begins at `column`.
  float* at(Index row, Index column) const;

 private:
  Index rows_;
  Scratch<float> panels_;
};

// result = left @ right + bias, for each matrix of the batch. The result's columns are contiguous.
struct Product {
  Operand left, right;
  Matrices<float> result;
  bool mixed = false;                    // round both operands, of floats, to bfloat16
  const float* bias = nullptr;           // one for each column of each matrix
  bool accumulate = false;               // add to the result
  const PackedMatrix* packed = nullptr;  // the right, if it is one matrix and is not to be rounded
  bool paired = false;  // each float of the operands is two bfloat16 of consecutive depths
};

// The part of one matrix's product that a task computes.
struct Piece {
  Index matrix;
  Range rows, columns, depth;
};

void multiply(const Product& product);
void multiply_on_this_thread(const Product& product);

}  // namespace typedtensor
