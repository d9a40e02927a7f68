// A partial sort. NaN is the largest value, the zeros are equal, and ties go to the earlier.
#include "general.h"
#include "simd.h"
#include "threads.h"

namespace typedtensor {
namespace {

// A number's place in the order, and then its index.
using Entry = std::pair<std::uint64_t, std::int64_t>;

constexpr std::uint64_t top_bit = std::uint64_t{1} << 63;

std::uint64_t rank_of(std::int64_t value) { return value ^ top_bit; }

std::uint64_t rank_of(double value) {
  if (value != value) return -1;
  std::uint64_t bits;
  value += 0.0;  // -0.0 becomes 0.0
  std::memcpy(&bits, &value, sizeof bits);
  return bits & top_bit ? ~bits : bits | top_bit;
}

// Candidates for the first `count` places. When they fill their room, the rest are dropped.
class Shortlist {
 public:
  Shortlist(Index count, Index length)
      : count_(count), room_(std::min(length, 2 * count + 4)), entries_(room_) {}

  // Whether `last` has changed.
  bool offer(Entry entry) {
    if (is_cut_ && entry.first >= last().first) return false;
    entries_[size_++] = entry;
    if (size_ < room_ || size_ == count_) return false;
    std::nth_element(+entries_, entries_ + count_ - 1, entries_ + size_);
    size_ = count_;
    return is_cut_ = true;
  }

  // What a candidate must beat, once some have been dropped.
  const Entry& last() const { return entries_[count_ - 1]; }

  void take(std::int64_t* indices) {
    std::nth_element(+entries_, entries_ + count_ - 1, entries_ + size_);
    std::sort(+entries_, entries_ + count_);
    for (Index at = 0; at < count_; ++at) indices[at] = entries_[at].second;
    size_ = is_cut_ = false;
  }

 private:
  Index count_, room_, size_ = 0;
  Scratch<Entry> entries_;
  bool is_cut_ = false;
};

template <class T>
void offer_row(const T* row, Index length, bool largest, Shortlist& shortlist) {
  constexpr Index stretch = 16;
  using Wide = std::conditional_t<std::is_integral_v<T>, T, double>;
  std::optional<T> bar;
  for_each_block({0, length}, stretch, [&](Range some) {
    if (bar && some.size() == stretch) {  // most stretches hold nothing that could get in
      int beaten = 0;
      const T *values = row + some.start, limit = *bar;
#pragma GCC unroll 1
      for (Index at = 0; at < stretch; ++at) {
        beaten += largest ? values[at] <= limit : values[at] >= limit;
      }
      if (beaten == stretch) return;
    }
    for (Index at = some.start; at < some.stop; ++at) {
      const std::uint64_t rank = rank_of(Wide{row[at]});
      if (shortlist.offer({largest ? ~rank : rank, at})) bar = row[shortlist.last().second];
    }
  });
}

}  // namespace

Array<std::int64_t> leading_indices(const Strided& rows, Index count, bool largest) {
  require(rows.rank() == 2 && (rows.shape[1] == 1 || rows.strides[1] == 1),
          "the rows must be contiguous");
  const Index length = rows.shape[1];
  require(0 < count && count <= length, "the count is out of range");
  const auto result = Array<std::int64_t>::empty(Dims{rows.shape[0], count});
  with_number(rows.type, [&](auto number) {
    parallel_for(rows.shape[0], length + 64 * count, [&](Range share) {
      Shortlist shortlist(count, length);
      for (Index row = share.start; row < share.stop; ++row) {
        if (row % 64 == 0) allow_interruption();
        offer_row(rows.as<decltype(number)>() + row * rows.strides[0], length, largest, shortlist);
        shortlist.take(result.data + row * count);
      }
    });
  });
  return result;
}

}  // namespace typedtensor
