#include "formula.h"

#include <cstdlib>

#include "general.h"
#include "simd.h"
#include "threads.h"

namespace typedtensor {
namespace {

// An operand that would be read across its grain is transposed first.
Strided readable(const Strided& operand, const Dims& shape, const Dims& order) {
  const Strided stretched = operand.stretched(shape);
  if (operand.size() < block_length) return stretched;
  const Index stride = Walk(stretched, order).axis().inner_stride();
  if (std::abs(stride) * operand.type.size < cache_line) return stretched;
  Dims own = shape;
  for (int dim = 0; dim < own.rank; ++dim) own[dim] = stretched.strides[dim] ? own[dim] : 1;
  const Strided copy = Strided::empty(Layout::ordered(own, order), operand.type);
  copy_elements(stretched.viewed({own, stretched.strides}), copy);
  return copy.stretched(shape);
}

void carry_out(const Formula& formula, const Arrays& operands, const Arrays& results) {
  const Strided& first = results.front();
  const Plan plan(formula, operands, results, first.shape, first.order());
  const auto compute_range = [&](Range range) {
    Evaluator evaluator(plan);
    if (plan.is_direct()) return void(evaluator.run(range));
    plan.blocks().for_each(range, [&](Range block) { evaluator.run(block); });
  };
  parallel_for(first.size(), plan.cost(), compute_range, cache_line);
}

}  // namespace

Layout layout_after(const Arrays& operands) {
  require(!operands.empty(), "a formula needs an operand");
  Dims shape;
  for (const Strided& each : operands) shape = Layout::broadcast_shape(shape, each.shape);
  Layout model;
  Index most = -1;
  for (const Strided& each : operands) {
    const Layout stretched = each.broadcast_to(shape);
    Index distinct = 1;
    for (int dim = 0; dim < shape.rank; ++dim) distinct *= stretched.strides[dim] ? shape[dim] : 1;
    if (distinct > most) model = stretched, most = distinct;
  }
  return model.compacted();
}

Plan::Plan(const Formula& formula, const Arrays& operands, const Arrays& results, const Dims& shape,
           const Dims& order)
    : formula_(formula) {
  const Index inputs = operands.size(), arrays = inputs + results.size();
  require(arrays <= most_slots, "the formula has too many arrays");
  operands_.reserve(inputs);
  walks_.reserve(arrays);
  Index sizes[most_slots] = {}, largest = 1;  // a slot's size is zero until it has been written
  for (const Strided& operand : operands) {
    largest = std::max(largest, sizes[walks_.size()] = operand.type.size);
    walks_.emplace_back(operands_.emplace_back(readable(operand, shape, order)), order);
  }
  for (const Strided& result : results) walks_.emplace_back(result, order);
  for (const Walk& walk : walks_) blocks_.respect(walk);

  slot_count_ = arrays;
  for (const auto& [loop, slots] : formula) {
    require(slots.rank == loop.argument_count, "a step has the wrong number of arguments");
    for (int each = 0; each < slots.rank; ++each) {
      const Index slot = slots[each];
      const bool is_written = each == slots.rank - 1;
      require((is_written ? inputs : 0) <= slot && slot < most_slots, "a slot is out of range");
      if (is_written) sizes[slot] = loop.sizes[each];
      const bool is_result = inputs <= slot && slot < arrays;
      require(sizes[slot] == loop.sizes[each] &&
                  (!is_result || sizes[slot] == results[slot - inputs].type.size),
              "a step has an argument of the wrong dtype");
      largest = std::max(largest, sizes[slot]);
      slot_count_ = std::max(slot_count_, slot + 1);
      if (!loop.is_vectorised) needs_whole_block_[slot] = true;
    }
  }
  if (formula.empty()) needs_whole_block_.set();
  require(std::count(sizes, sizes + arrays, 0) == 0, "a result is never computed");
  // A few lines more, so that loads from one slot do not seem to depend on stores to another.
  const Index length = std::min(block_length, shape.product());
  slot_bytes_ = round_up(length * largest, cache_line) + 3 * cache_line;
}

Index Plan::value_size() const {
  if (formula_.empty()) return operands_.front().type.size;
  return formula_.back().loop.sizes[formula_.back().slots.rank - 1];
}

bool Plan::is_direct() const {
  const auto lies_well = [&](const Walk& walk) {
    return walk.axis().is_contiguous() || (walk.is_uniform() && formula_[0].loop.is_vectorised);
  };
  const bool writes_result = formula_.size() == 1 && slot_count_ == Index(walks_.size());
  return writes_result && std::all_of(walks_.begin(), walks_.end(), lies_well);
}

Evaluator::Evaluator(const Plan& plan)
    : plan_(plan), buffers_(plan.slot_count_ * plan.slot_bytes_) {
  for (Index slot = 0; slot < plan.slot_count_; ++slot) slots_[slot] = buffer(slot);
  for (std::size_t slot = 0; slot < plan.operands_.size(); ++slot) {
    const Walk& walk = plan.walks_[slot];
    if (walk.is_uniform()) walk.read({0, std::min(block_length, walk.axis().size())}, buffer(slot));
    is_level_[slot] = walk.is_uniform();
  }
}

void Evaluator::fetch(Index slot, Range positions) {
  const Walk& walk = plan_.walks_[slot];
  if (walk.is_uniform()) return;
  is_level_[slot] = !plan_.needs_whole_block_[slot] && walk.is_level(positions);
  if (is_level_[slot]) positions.stop = std::min(positions.stop, positions.start + widest_turn);
  slots_[slot] = walk.fetch(positions, buffer(slot));
}

const char* Evaluator::run(Range positions) {
  const Index inputs = plan_.operands_.size(), arrays = plan_.walks_.size();
  const Index count = positions.size();
  for (Index slot = 0; slot < inputs; ++slot) fetch(slot, positions);
  for (Index slot = inputs; slot < arrays; ++slot) {
    char* place = plan_.walks_[slot].find(positions);
    slots_[slot] = place ? place : buffer(slot);
  }
  const char* value = slots_[0];
  for (const auto& [loop, slots] : plan_.formula_) {
    char* arguments[most_arguments];
    Index strides[most_arguments];
    for (int each = 0; each < slots.rank; ++each) {
      value = arguments[each] = slots_[slots[each]];
      strides[each] = loop.is_vectorised && is_level_[slots[each]] ? 0 : loop.sizes[each];
    }
    loop.run(arguments, &count, strides, loop.data);
  }
  for (Index slot = inputs; slot < arrays; ++slot) {
    if (slots_[slot] == buffer(slot)) plan_.walks_[slot].write(positions, buffer(slot));
  }
  return value;
}

Arrays compute(const Formula& formula, const Arrays& operands,
               const std::vector<ElementType>& types) {
  require(!types.empty(), "a formula needs a result");
  const Layout layout = layout_after(operands);
  Arrays results;
  for (const ElementType& type : types) results.push_back(Strided::empty(layout, type));
  carry_out(formula, operands, results);
  return results;
}

bool compute_into(const Formula& formula, const Arrays& operands, const Target& target) {
  for (const Strided& each : operands) {
    const bool is_target =
        each.data == target.data && each.type.dtype == target.type.dtype && each.matches(target);
    if (!is_target && may_overlap(each, target)) return false;
  }
  carry_out(formula, operands, {target});
  return true;
}

}  // namespace typedtensor
