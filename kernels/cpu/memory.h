// Memory for results and scratch space. Large blocks come from a capped cache, because the page
// faults on fresh memory cost as much as most kernels do.
#pragma once

#include <utility>

#include "basics.h"

namespace typedtensor {

// Like malloc and its kin, with blocks aligned to a cache line.
void* allocate(std::size_t bytes) noexcept;
void* allocate_zeroed(std::size_t bytes) noexcept;
void* reallocate(void* block, std::size_t bytes) noexcept;
void release(void* block) noexcept;

// The cache gives freed memory back to the system once it holds more than this.
void set_cache_limit(Index bytes);
Index cached_bytes();

// A counted reference to a block, which is freed with the last of them.
class Memory {
 public:
  Memory() = default;
  Memory(Index count, Index item_size);  // throws std::bad_alloc
  Memory(const Memory& other);
  Memory(Memory&& other) noexcept : block_(other.detach()) {}
  Memory& operator=(Memory other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~Memory() {
    if (block_) release(block_);
  }

  void* get() const { return block_; }
  // Hands this reference to the caller, who must `release` it.
  void* detach() { return std::exchange(block_, nullptr); }

 private:
  void* block_ = nullptr;
};

// Uninitialised space for `count` items.
template <class T>
class Scratch {
 public:
  explicit Scratch(Index count) : memory_(count, sizeof(T)) {}
  operator T*() const { return static_cast<T*>(memory_.get()); }

 private:
  Memory memory_;
};

}  // namespace typedtensor
