// Several small matrix products in one launch, where a call to cuBLAS for each would cost more than
// the arithmetic.
#include "common.cuh"

// result = left @ right + bias. Steps are in elements. With no `left`, it is a row of ones.
struct Product {
  const Element *left, *right, *bias;
  void* result;
  Index rows, columns, depth;
  Index left_row_step, left_depth_step, right_depth_step, right_column_step;
  Index accumulates, first_tile;
};

// `_MOST_TERMS` and `_TILE` in dense.py agree. A block has a thread for each element of a tile.
constexpr int most_products = 6, tile = 16;

struct Products {
  Product each[most_products];
};

// Loads the corner of a matrix, with neighbouring threads along its shorter step.
__device__ inline void load_tile(float (&target)[tile][tile + 1], const Element* source, Index rows,
                                 Index columns, Index row_step, Index column_step, bool narrows) {
  const int along = threadIdx.x % tile, across = threadIdx.x / tile;
  const bool is_row_major = column_step <= row_step;
  const int row = is_row_major ? across : along, column = is_row_major ? along : across;
  float value = 0;
  if (row < rows && column < columns) {
    value = source ? widened(source[row * row_step + column * column_step]) : 1;
  }
  target[row][column] = narrows ? static_cast<float>(static_cast<__nv_bfloat16>(value)) : value;
}

// `mixed` rounds operands to bfloat16. The results are floats if `wide`, and otherwise elements.
extern "C" __global__ void small_products(Products products, Index count, Index tiles, bool mixed,
                                          bool wide) {
  __shared__ float left[tile][tile + 1], right[tile][tile + 1];
  const int row = threadIdx.x / tile, column = threadIdx.x % tile;
  for (Index own : rows_of_block(tiles)) {
    int number = 0;
    while (number + 1 < count && products.each[number + 1].first_tile <= own) ++number;
    const Product product = products.each[number];
    const Index across = (product.columns + tile - 1) / tile, place = own - product.first_tile;
    const Index top = place / across * tile, edge = place % across * tile;
    const Index rows = product.rows - top, columns = product.columns - edge;
    const bool narrows = mixed && product.left;
    float total = 0;
    for (Index start = 0; start < product.depth; start += tile) {
      const Index to_left = top * product.left_row_step + start * product.left_depth_step;
      const Index to_right = start * product.right_depth_step + edge * product.right_column_step;
      load_tile(left, product.left ? product.left + to_left : nullptr, rows, product.depth - start,
                product.left_row_step, product.left_depth_step, narrows);
      load_tile(right, product.right + to_right, product.depth - start, columns,
                product.right_depth_step, product.right_column_step, narrows);
      __syncthreads();
      for (int k = 0; k < tile; ++k) total += left[row][k] * right[k][column];
      __syncthreads();
    }
    if (row >= rows || column >= columns) continue;
    if (product.bias) total += widened(product.bias[edge + column]);
    const Index at = (top + row) * product.columns + edge + column;
    if (wide) {
      float& result = static_cast<float*>(product.result)[at];
      result = product.accumulates ? result + total : total;
    } else {
      Element& result = static_cast<Element*>(product.result)[at];
      result = rounded(product.accumulates ? widened(result) + total : total);
    }
  }
}
