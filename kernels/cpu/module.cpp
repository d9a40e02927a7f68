// The Python module. The build names it, once for each instruction set.
#include "binding.h"
#include "threads.h"
#include "tile.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace typedtensor {
namespace {

using binding::method;

#if defined(__x86_64__)
// Older versions of Clang cannot ask for this feature by name.
bool has_float16_conversions() {
  unsigned a, b, c, d;
  return __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
}
#endif

// Whether the processor can run the AVX2 build, and the AVX-512 build.
std::tuple<bool, bool> wider_builds() {
#if defined(__x86_64__)
  const bool avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_float16_conversions();
  return {avx2, avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq")};
#else
  return {false, false};
#endif
}

PyDataMem_Handler cache_handler = {
    "typedtensor",
    1,
    {nullptr, [](void*, size_t bytes) { return allocate(bytes); },
     [](void*, size_t count, size_t item_size) {
       size_t bytes;
       return __builtin_mul_overflow(count, item_size, &bytes) ? nullptr : allocate_zeroed(bytes);
     },
     [](void*, void* block, size_t bytes) { return reallocate(block, bytes); },
     [](void*, void* block, size_t) { release(block); }}};

// numpy keeps its allocator in a context variable, so this affects the current context alone.
PyObject* allocate_from_cache(PyObject*, PyObject*) {
  PyObject* handler = PyCapsule_New(&cache_handler, "mem_handler", nullptr);
  if (!handler) return nullptr;
  PyObject* previous = PyDataMem_SetHandler(handler);
  Py_DECREF(handler);
  if (!previous) return nullptr;
  Py_DECREF(previous);
  Py_RETURN_NONE;
}

bool find_main_thread() {
  PyObject* threading = PyImport_ImportModule("threading");
  PyObject* thread = threading ? PyObject_CallMethod(threading, "main_thread", nullptr) : nullptr;
  PyObject* ident = thread ? PyObject_GetAttrString(thread, "ident") : nullptr;
  if (ident) binding::main_thread = PyLong_AsUnsignedLong(ident);
  for (PyObject* each : {ident, thread, threading}) Py_XDECREF(each);
  // In a child, the thread that forked is the main one.
  pthread_atfork(nullptr, nullptr, [] { binding::main_thread = PyThread_get_thread_ident(); });
  return !PyErr_Occurred();
}

PyMethodDef methods[] = {{"allocate_from_cache", allocate_from_cache, METH_NOARGS, nullptr},
                         method<wider_builds>("wider_builds"),
                         method<has_bfloat16_instructions>("has_bfloat16_instructions"),
                         method<thread_count>("thread_count"),
                         method<set_thread_count>("set_thread_count"),
                         method<set_cache_limit>("set_cache_limit"),
                         method<cached_bytes>("cached_bytes"),
                         method<copy_over>("copy_over"),
                         method<find_loop>("find_loop"),
                         method<compute>("compute"),
                         method<compute_into>("compute_into"),
                         method<reduce>("reduce"),
                         method<scan>("scan"),
                         method<recur>("recur"),
                         method<gather>("gather"),
                         method<scatter>("scatter"),
                         method<leading_indices>("leading_indices"),
                         method<matmul>("matmul"),
                         method<wide_matmul>("wide_matmul"),
                         method<affine>("affine"),
                         method<affine_gradients>("affine_gradients"),
                         method<convolve>("convolve"),
                         method<convolve_to_input>("convolve_to_input"),
                         method<convolve_to_weight>("convolve_to_weight"),
                         method<window_maxima>("window_maxima"),
                         method<window_maxima_gradient>("window_maxima_gradient"),
                         method<window_means>("window_means"),
                         method<window_means_gradient>("window_means_gradient"),
                         method<resample>("resample"),
                         method<normalize_rows>("normalize_rows"),
                         method<normalize_rows_gradients>("normalize_rows_gradients"),
                         method<channel_moments>("channel_moments"),
                         method<normalize_channels>("normalize_channels"),
                         method<normalize_channels_gradients>("normalize_channels_gradients"),
                         method<softmax>("softmax"),
                         method<softmax_gradient>("softmax_gradient"),
                         method<label_losses>("label_losses"),
                         method<label_losses_gradient>("label_losses_gradient"),
                         method<attend>("attend"),
                         method<attend_gradients>("attend_gradients"),
                         method<lstm_gates>("lstm_gates"),
                         method<lstm_gates_gradients>("lstm_gates_gradients"),
                         method<gru_gates>("gru_gates"),
                         method<gru_gates_gradients>("gru_gates_gradients"),
                         method<lstm_sweep>("lstm_sweep"),
                         method<lstm_sweep_gradients>("lstm_sweep_gradients"),
                         method<gru_sweep>("gru_sweep"),
                         method<gru_sweep_gradients>("gru_sweep_gradients"),
                         method<adam_update>("adam_update"),
                         method<sgd_update>("sgd_update"),
                         {}};

PyModuleDef module = {PyModuleDef_HEAD_INIT, MODULE_NAME, nullptr, -1, methods};

}  // namespace
}  // namespace typedtensor

PyMODINIT_FUNC MODULE_INITIALIZER() {
  if (PyArray_ImportNumPyAPI() < 0 || PyUFunc_ImportUFuncAPI() < 0) return nullptr;
  if (!typedtensor::find_main_thread()) return nullptr;
  return PyModule_Create(&typedtensor::module);
}
