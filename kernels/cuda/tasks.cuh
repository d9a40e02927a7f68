// Elementwise work on many arrays in one launch. The host uploads a table with a task for each.
#include "common.cuh"

// `_TASK` and `_SPAN` in updates.py agree.
struct Task {
  Index first_span, count;
  void* arrays[5];
  float options[10];

  template <typename T>
  __device__ T* array(int number) const {
    return static_cast<T*>(arrays[number]);
  }
};

// The elements that a block takes at a time.
constexpr Index span = 2048;

// Calls `visit(task, at)` for each element of each task.
template <typename Visit>
__device__ void for_each_element(const Index* table, Index count, Index spans, Visit visit) {
  const Task* tasks = reinterpret_cast<const Task*>(table);
  for (Index own : rows_of_block(spans)) {
    Index low = 0, high = count;
    while (high - low > 1) {
      const Index middle = (low + high) / 2;
      (tasks[middle].first_span <= own ? low : high) = middle;
    }
    const Task task = tasks[low];
    const Index start = (own - task.first_span) * span, rest = task.count - start;
    for (Index at : share_of_block(rest < span ? rest : span)) visit(task, start + at);
  }
}
