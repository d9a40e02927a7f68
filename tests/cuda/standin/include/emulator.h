// Runs a CUDA kernel on the CPU, one block after another, with a fiber for each thread.
//
// A warp runs as far as it can before the next one starts, as does each lane between exchanges.
// A missing barrier then gives a wrong result in at least one of the two orders.
#pragma once

#include <math.h>
#include <string.h>
#include <ucontext.h>

#include <utility>

#include "cuda_bf16.h"
#include "cuda_fp16.h"

#define __global__
#define __device__
#define __shared__ static

namespace emulator {

constexpr int lanes = 32, max_threads = 1024, stack_bytes = 1 << 16;

struct Dim {
  unsigned x;
};

enum class State { fresh, ready, at_exchange, at_barrier, done };

struct Thread {
  State state;
  int exchanges;
  unsigned offered[2];  // in turn, so that a lane may offer again before all have read
  ucontext_t context;
};

static Dim thread_index, block_index, block_size, grid_size;
static Thread threads[max_threads];
static char stacks[max_threads][stack_bytes];
static ucontext_t scheduler;
static void (*kernel_body)(void**);
static void** kernel_arguments;
static int direction;
// A GPU lets threads end while others wait at a barrier. Our own kernels do not rely on that.
static bool may_end_early = false;

static void wait_in(State state) {
  Thread& self = threads[thread_index.x];
  self.state = state;
  swapcontext(&self.context, &scheduler);
}

// Threads that end without waiting share a fiber, which spares most kernels all switching.
static void run_fiber() {
  for (;;) {
    threads[thread_index.x].state = State::ready;
    kernel_body(kernel_arguments);
    threads[thread_index.x].state = State::done;
    const unsigned next = thread_index.x + direction;
    if (next / lanes != thread_index.x / lanes || threads[next].state != State::fresh) return;
    thread_index.x = next;
  }
}

static void resume(int index) {
  thread_index.x = index;
  if (threads[index].state == State::fresh) {
    ucontext_t start;
    getcontext(&start);
    start.uc_stack = {};
    start.uc_stack.ss_sp = stacks[index];
    start.uc_stack.ss_size = stack_bytes;
    start.uc_link = &scheduler;
    makecontext(&start, run_fiber, 0);
    swapcontext(&scheduler, &start);
  } else if (threads[index].state == State::ready) {
    swapcontext(&scheduler, &threads[index].context);
  }
}

static int in_order(int turn, int count) { return direction > 0 ? turn : count - 1 - turn; }

// Sets the threads going again if all are in `state`. Gives how many were.
static int release(int first, int count, State state) {
  int waiting = 0, ended = 0;
  for (int i = first; i < first + count; ++i) {
    waiting += threads[i].state == state;
    ended += threads[i].state == State::done;
  }
  if (may_end_early && waiting > 0) waiting += ended;
  for (int i = first; i < first + count && waiting == count; ++i) {
    if (threads[i].state == state) threads[i].state = State::ready;
  }
  return waiting;
}

// False if only some threads reach an exchange or a barrier, which a GPU may hang on.
static bool run_block() {
  const int count = block_size.x, warps = count / lanes;
  for (int i = 0; i < count; ++i) threads[i].state = State::fresh, threads[i].exchanges = 0;
  int at_barrier;
  do {
    for (int turn = 0; turn < warps; ++turn) {
      const int first = in_order(turn, warps) * lanes;
      int at_exchange;
      do {
        for (int lane = 0; lane < lanes; ++lane) resume(first + in_order(lane, lanes));
        at_exchange = release(first, lanes, State::at_exchange);
      } while (at_exchange == lanes);
      if (at_exchange != 0) return false;
    }
    at_barrier = release(0, count, State::at_barrier);
  } while (at_barrier == count);
  return at_barrier == 0;
}

// Offers a word to the warp, waits for all lanes, and gives a reader of what each offered.
static auto exchange(unsigned word) {
  Thread& self = threads[thread_index.x];
  const int slot = self.exchanges++ % 2;
  const Thread* warp = threads + thread_index.x / lanes * lanes;
  self.offered[slot] = word;
  wait_in(State::at_exchange);
  return [=](int lane) { return warp[lane].offered[slot]; };
}

template <typename... Parameters, size_t... positions>
void call(void (*kernel)(Parameters...), void** arguments, std::index_sequence<positions...>) {
  kernel(*static_cast<Parameters*>(arguments[positions])...);
}

template <typename... Parameters>
constexpr auto positions_of(void (*)(Parameters...)) {
  return std::index_sequence_for<Parameters...>{};
}

template <auto kernel>
bool launch(int blocks, int block_threads, bool backwards, void** arguments) {
  kernel_body = [](void** given) { call(kernel, given, positions_of(kernel)); };
  kernel_arguments = arguments;
  direction = backwards ? -1 : 1;
  grid_size.x = blocks;
  block_size.x = block_threads;
  for (int turn = 0; turn < blocks; ++turn) {
    block_index.x = in_order(turn, blocks);
    if (!run_block()) return false;
  }
  return true;
}

// A parameter as numpy would name it, so that the stand-in can refuse the wrong argument.
struct Parameter {
  char code;
  bool is_pointer;
  short size;
};

template <typename T>
constexpr char code_of = __is_enum(T) ? 'i' : 'V';
template <>
constexpr char code_of<bool> = 'b';
template <>
constexpr char code_of<int> = 'i';
template <>
constexpr char code_of<long long> = 'i';
template <>
constexpr char code_of<unsigned> = 'u';
template <>
constexpr char code_of<unsigned long long> = 'u';
template <>
constexpr char code_of<float> = 'f';
template <>
constexpr char code_of<double> = 'f';
template <>
constexpr char code_of<__half> = 'f';

template <typename T>
constexpr Parameter parameter_of{code_of<T>, false, sizeof(T)};
template <typename T>
constexpr Parameter parameter_of<T*>{code_of<T>, true, sizeof(T)};
template <typename T>
constexpr Parameter parameter_of<const T*>{code_of<T>, true, sizeof(T)};

template <typename... Parameters>
int describe(void (*)(Parameters...), Parameter* list) {
  ((*list++ = parameter_of<Parameters>), ...);
  return sizeof...(Parameters);
}

}  // namespace emulator

static const emulator::Dim &threadIdx = emulator::thread_index, &blockIdx = emulator::block_index,
                           &blockDim = emulator::block_size, &gridDim = emulator::grid_size;

inline float __int_as_float(int word) {
  float value;
  memcpy(&value, &word, sizeof value);
  return value;
}

inline void __syncthreads() { emulator::wait_in(emulator::State::at_barrier); }

inline float __shfl_xor_sync(unsigned, float value, int distance) {
  unsigned word;
  memcpy(&word, &value, sizeof word);
  const int partner = threadIdx.x % emulator::lanes ^ distance;
  return __int_as_float(emulator::exchange(word)(partner));
}

inline unsigned __ballot_sync(unsigned, bool vote) {
  const auto vote_of = emulator::exchange(vote);
  unsigned votes = 0;
  for (int lane = 0; lane < emulator::lanes; ++lane) votes |= vote_of(lane) << lane;
  return votes;
}

inline int __ffs(int word) { return __builtin_ffs(word); }
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ull * a * b >> 32; }
inline float rsqrtf(float value) { return 1 / sqrtf(value); }
inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
