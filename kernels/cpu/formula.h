// Elementwise formulas. Each step is a loop over a block of elements, and the blocks stay in the
// cache, so a formula of any length reads and writes memory once.
#pragma once

#include <bitset>
#include <string_view>
#include <vector>

#include "strided.h"

namespace typedtensor {

constexpr int most_arguments = 5, most_slots = 64;
constexpr Index widest_turn = 32;

// A loop with the signature of a numpy ufunc's. The last of its arguments is its result.
struct Loop {
  void (*run)(char** arguments, const Index* count, const Index* strides, void* data);
  void* data;
  int argument_count;
  Index sizes[most_arguments];  // of each argument's elements
  // Whether it is one of ours over vectors. Of an argument whose stride is zero, such a loop reads
  // at most `widest_turn` elements.
  bool is_vectorised = false;
};

// Our own loops, which need contiguous arguments. A name is like "exp:f->f", in numpy's letters.
std::optional<Index> find_loop(std::string_view name);
const Loop* numbered_loop(Index number);

// Slots hold blocks: first the operands', then the results', and then those of what lies between.
struct Step {
  Loop loop;
  Dims slots;
};

using Formula = std::vector<Step>;
using Arrays = std::vector<Strided>;

// The layout of a result: the shape that operands broadcast to, in the order of the largest.
Layout layout_after(const Arrays& operands);

// A formula with its arrays, whose elements are numbered with their dims in some order.
class Plan {
 public:
  Plan(const Formula& formula, const Arrays& operands, const Arrays& results, const Dims& shape,
       const Dims& order);

  const Blocks& blocks() const { return blocks_; }
  // For one element, in copies of a float.
  Index cost() const { return 1 + formula_.size(); }
  // The size of the elements of the formula's value: its last step's result, or its first operand.
  Index value_size() const;
  // Whether it is one step on arrays as they lie, which can then be longer than a block.
  bool is_direct() const;

 private:
  friend class Evaluator;

  const Formula& formula_;
  Arrays operands_;
  std::vector<Walk> walks_;
  Blocks blocks_;
  Index slot_count_ = 0, slot_bytes_ = 0;
  std::bitset<most_slots> needs_whole_block_;  // even where all of its elements are the same
};

// One thread's means of carrying out a plan.
class Evaluator {
 public:
  explicit Evaluator(const Plan& plan);

  // Computes a block, or any range of a direct plan. Writes the results, and returns the formula's
  // value.
  const char* run(Range positions);

 private:
  char* buffer(Index slot) const { return buffers_ + slot * plan_.slot_bytes_; }
  void fetch(Index slot, Range positions);

  const Plan& plan_;
  Scratch<char> buffers_;
  char* slots_[most_slots];
  std::bitset<most_slots> is_level_;  // whether a slot's elements are all the same
};

}  // namespace typedtensor
