#include "memory.h"

#include <pthread.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <set>

namespace typedtensor {
namespace {

using Address = std::uintptr_t;

constexpr std::size_t cache_line = 64;
constexpr std::size_t largest_block = std::size_t{1} << (sizeof(std::size_t) * 8 - 2);
// Cached blocks are multiples of this, which is small enough to spread them over cache sets.
constexpr std::size_t granule = 1 << 10;
// Memory is mapped and unmapped in multiples of this, the size of a huge page.
constexpr std::size_t chunk = 2 << 20;
// From this size on, zeros are left to the system, which maps them only when they are touched.
constexpr std::size_t smallest_lazy_zeros = 64 << 20;
#if defined(__SANITIZE_ADDRESS__)
constexpr std::size_t smallest_cached = largest_block;  // it can only guard what malloc gave
#else
constexpr std::size_t smallest_cached = 16 << 10;
#endif

constexpr std::size_t align_up(std::size_t value, std::size_t unit) {
  return (value + unit - 1) / unit * unit;
}

// Free address ranges, merged with their neighbours and handed out by best fit, so that memory
// freed at one size serves any other.
class Cache {
 public:
  std::mutex mutex;

  void* take(std::size_t size) {
    auto fit = by_size_.lower_bound({size, 0});
    if (fit == by_size_.end()) {
      if (!grow(size)) return nullptr;
      fit = by_size_.lower_bound({size, 0});
    }
    const auto [available, start] = *fit;
    remove(start, available);
    // New mappings land below old ones, so what is left at the bottom can merge with the next.
    insert(start, available - size);
    return reinterpret_cast<void*>(start + available - size);
  }

  void give(Address start, std::size_t size) {
    merge(start, size);
    shrink_to(limit_);
  }

  void set_limit(std::size_t limit) { shrink_to(limit_ = limit); }
  std::size_t held() const { return held_; }

 private:
  static void* map(std::size_t size) {
    return mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }

  static void unmap(Address start, Address stop) {
    if (start < stop) munmap(reinterpret_cast<void*>(start), stop - start);
  }

  bool grow(std::size_t wanted) {
    const std::size_t size = align_up(wanted, chunk);
    void* mapped = map(size + chunk);
    if (mapped == MAP_FAILED) {
      shrink_to(0);
      if ((mapped = map(size + chunk)) == MAP_FAILED) return false;
    }
    const Address bottom = reinterpret_cast<Address>(mapped),
                  start = bottom / chunk * chunk + chunk;
    unmap(bottom, start);
    unmap(start + size, bottom + size + chunk);
#if defined(MADV_HUGEPAGE)
    madvise(reinterpret_cast<void*>(start), size, MADV_HUGEPAGE);
#endif
    merge(start, size);
    return true;
  }

  // Unmaps whole chunks, from the largest ranges first.
  void shrink_to(std::size_t limit) {
    while (held_ > limit) {
      const auto [size, start] = *by_size_.rbegin();
      const Address first = align_up(start, chunk), last = (start + size) / chunk * chunk;
      if (first >= last) return;
      const Address cut = std::min(last, first + align_up(held_ - limit, chunk));
      remove(start, size);
      unmap(first, cut);
      insert(start, first - start);
      insert(cut, start + size - cut);
    }
  }

  void merge(Address start, std::size_t size) {
    if (const auto after = by_start_.find(start + size); after != by_start_.end()) {
      size += after->second;
      remove(after->first, after->second);
    }
    if (auto before = by_start_.lower_bound(start); before != by_start_.begin()) {
      const auto [earlier_start, earlier_size] = *--before;
      if (earlier_start + earlier_size == start) {
        remove(earlier_start, earlier_size);
        start = earlier_start;
        size += earlier_size;
      }
    }
    insert(start, size);
  }

  void insert(Address start, std::size_t size) noexcept {
    if (size == 0) return;
    try {
      by_start_.emplace(start, size);
      by_size_.emplace(size, start);
      held_ += size;
    } catch (const std::bad_alloc&) {
      by_start_.erase(start);  // with no room to note the range, it is lost
    }
  }

  void remove(Address start, std::size_t size) {
    by_start_.erase(start);
    by_size_.erase({size, start});
    held_ -= size;
  }

  std::map<Address, std::size_t> by_start_;
  std::set<std::pair<std::size_t, Address>> by_size_;
  std::size_t held_ = 0, limit_ = 0;
};

// Never destroyed, since arrays may be freed while the process exits.
Cache* const cache = [] {
  const auto unlock = [] { cache->mutex.unlock(); };
  pthread_atfork([] { cache->mutex.lock(); }, unlock, unlock);
  return new Cache;
}();

// Sits just before each block.
struct Header {
  void* from_malloc;  // null for a block of the cache
  std::size_t bytes;
  std::atomic<int> references;
};

Header& header_of(void* block) { return static_cast<Header*>(block)[-1]; }
std::size_t cached_size(std::size_t bytes) { return align_up(bytes + cache_line, granule); }

void* with_header(void* start, void* from_malloc, std::size_t bytes) {
  if (!start) return nullptr;
  const Address address = align_up(reinterpret_cast<Address>(start) + sizeof(Header), cache_line);
  void* block = reinterpret_cast<void*>(address);
  new (&header_of(block)) Header{from_malloc, bytes, {1}};
  return block;
}

void* from_system(std::size_t bytes, bool zeroed) {
  void* start = nullptr;
#if defined(__SANITIZE_ADDRESS__)
  // No slack at the end, so that the smallest overrun is caught.
  if (posix_memalign(&start, cache_line, bytes + cache_line) != 0) return nullptr;
  std::memset(start, zeroed ? 0 : 0xff, bytes + cache_line);
#else
  const std::size_t size = bytes + sizeof(Header) + cache_line;
  start = zeroed ? std::calloc(size, 1) : std::malloc(size);
#endif
  return with_header(start, start, bytes);
}

}  // namespace

void* allocate(std::size_t bytes) noexcept {
  if (bytes >= largest_block) return nullptr;
  if (bytes < smallest_cached) return from_system(bytes, false);
  std::lock_guard lock(cache->mutex);
  return with_header(cache->take(cached_size(bytes)), nullptr, bytes);
}

void* allocate_zeroed(std::size_t bytes) noexcept {
  if (smallest_lazy_zeros <= bytes && bytes < largest_block) return from_system(bytes, true);
  void* block = allocate(bytes);
  return block ? std::memset(block, 0, bytes) : nullptr;
}

void* reallocate(void* block, std::size_t bytes) noexcept {
  void* moved = allocate(bytes);
  if (moved && block) {
    std::memcpy(moved, block, std::min(bytes, header_of(block).bytes));
    release(block);
  }
  return moved;
}

void release(void* block) noexcept {
  if (!block) return;
  Header& header = header_of(block);
  if (header.references != 1 && --header.references != 0) return;
  if (header.from_malloc) return std::free(header.from_malloc);
  std::lock_guard lock(cache->mutex);
  cache->give(reinterpret_cast<Address>(block) - cache_line, cached_size(header.bytes));
}

void set_cache_limit(Index bytes) {
  require(bytes >= 0, "the cache's limit cannot be negative");
  std::lock_guard lock(cache->mutex);
  cache->set_limit(bytes);
}

Index cached_bytes() {
  std::lock_guard lock(cache->mutex);
  return cache->held();
}

Memory::Memory(Index count, Index item_size) {
  std::size_t bytes;
  if (__builtin_mul_overflow(count, item_size, &bytes) || !(block_ = allocate(bytes))) {
    throw std::bad_alloc();
  }
}

Memory::Memory(const Memory& other) : block_(other.block_) {
  if (block_) ++header_of(block_).references;
}

}  // namespace typedtensor
