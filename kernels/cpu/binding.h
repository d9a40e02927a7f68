// Turns a C++ function into a Python one, which runs without the GIL.
//
// An argument that does not convert, such as an array of another dtype, makes the function return
// None: that is how a kernel declines.
#pragma once

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <Python.h>
#include <numpy/arrayobject.h>
#include <numpy/ufuncobject.h>

#include <new>
#include <type_traits>

#include "general.h"
#include "kernels.h"
#include "threads.h"

namespace typedtensor::binding {

template <class T>
constexpr int type_number = std::is_same_v<T, float>          ? NPY_FLOAT32
                            : std::is_same_v<T, std::int64_t> ? NPY_INT64
                            : std::is_same_v<T, Truth>        ? NPY_BOOL
                                                              : NPY_UINT8;

inline bool convert(PyObject* object, bool& value) {
  const int truth = PyObject_IsTrue(object);
  value = truth > 0;
  return truth >= 0;
}

inline bool convert(PyObject* object, Index& value) {
  value = PyNumber_AsSsize_t(object, PyExc_OverflowError);
  return value != -1 || !PyErr_Occurred();
}

inline bool convert(PyObject* object, float& value) {
  value = PyFloat_AsDouble(object);
  return value != -1 || !PyErr_Occurred();
}

inline bool convert(PyObject* object, Dims& dims) {
  if (!PyTuple_Check(object) || PyTuple_GET_SIZE(object) > max_rank) return false;
  dims.rank = PyTuple_GET_SIZE(object);
  for (int dim = 0; dim < dims.rank; ++dim) {
    if (!convert(PyTuple_GET_ITEM(object, dim), dims[dim])) return false;
  }
  return true;
}

inline bool convert(PyObject* object, Windows& windows) {
  // Small enough that no product of a size, a step and a stride can overflow unnoticed.
  constexpr Index largest = Index{1} << 24;
  constexpr std::pair<Index Extent::*, Index> fields_and_minima[] = {
      {&Extent::input, 0},  {&Extent::output, 0},  {&Extent::kernel, 1},
      {&Extent::stride, 1}, {&Extent::padding, 0}, {&Extent::dilation, 1}};
  if (!PyTuple_Check(object) || PyTuple_GET_SIZE(object) != 6) return false;
  for (int number = 0; number < 6; ++number) {
    const auto [field, least] = fields_and_minima[number];
    Dims values;
    if (!convert(PyTuple_GET_ITEM(object, number), values)) return false;
    if (number == 0) windows.rank = values.rank;
    if (values.rank != windows.rank || values.rank > 3) return false;
    for (int dim = -values.rank; dim < 0; ++dim) {
      if (values[dim] < least || values[dim] > largest) return false;
      windows.along[3 + dim].*field = values[dim];
    }
  }
  return true;
}

inline bool convert(PyObject* object, std::string_view& text) {
  const char* characters = PyUnicode_AsUTF8(object);
  if (characters) text = characters;
  return characters;
}

inline bool convert(PyObject* object, Fold& fold) {
  Index number;
  return convert(object, number) && (fold = Fold{number}, true);
}

inline bool convert(PyObject* object, ElementType& type) {
  if (!PyArray_DescrCheck(object)) return false;
  auto* dtype = reinterpret_cast<PyArray_Descr*>(object);
  type = {PyDataType_ELSIZE(dtype), dtype->kind, dtype};
  return PyDataType_ISNOTSWAPPED(dtype) && !PyDataType_REFCHK(dtype) && type.size <= 16 &&
         __builtin_popcountl(type.size) == 1;
}

// An array as it is, aligned or not.
inline bool describe(PyObject* object, Strided& result) {
  if (!PyArray_Check(object)) return false;
  auto* array = reinterpret_cast<PyArrayObject*>(object);
  auto* dtype = reinterpret_cast<PyObject*>(PyArray_DESCR(array));
  if (PyArray_NDIM(array) > max_rank || !convert(dtype, result.type)) return false;
  result.data = PyArray_BYTES(array);
  result.shape.rank = result.strides.rank = PyArray_NDIM(array);
  for (int dim = 0; dim < result.rank(); ++dim) {
    result.shape[dim] = PyArray_DIM(array, dim);
    result.strides[dim] = PyArray_STRIDE(array, dim) >> __builtin_ctzl(result.type.size);
  }
  return true;
}

// numpy's own flag asks less of complex numbers.
inline bool is_aligned(PyArrayObject* array) {
  const Index below_size = PyArray_ITEMSIZE(array) - 1;
  Index misfit = reinterpret_cast<Index>(PyArray_DATA(array)) & below_size & 7;
  for (int dim = 0; dim < PyArray_NDIM(array); ++dim) {
    misfit |= PyArray_STRIDE(array, dim) & below_size;
  }
  return !misfit;
}

inline PyObject* borrow(const Strided& array) {
  auto* dtype = static_cast<PyArray_Descr*>(array.type.dtype);
  Py_INCREF(dtype);
  Dims strides = array.strides;
  for (int dim = 0; dim < array.rank(); ++dim) strides[dim] *= array.type.size;
  return PyArray_NewFromDescr(&PyArray_Type, dtype, array.rank(), array.shape.values,
                              strides.values, array.data, NPY_ARRAY_WRITEABLE, nullptr);
}

[[gnu::noinline]] inline bool convert(PyObject* object, Strided& result) {
  auto* array = reinterpret_cast<PyArrayObject*>(object);
  if (!describe(object, result)) return false;
  if (is_aligned(array)) return true;
  try {
    result = Strided::empty(Layout::row_major(result.shape), result.type);
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
  PyObject* copy = borrow(result);
  const bool copied = copy && PyArray_CopyInto(reinterpret_cast<PyArrayObject*>(copy), array) == 0;
  Py_XDECREF(copy);
  return copied;
}

inline bool convert(PyObject* object, Target& result) {
  auto* array = reinterpret_cast<PyArrayObject*>(object);
  return describe(object, result) && is_aligned(array) && PyArray_ISWRITEABLE(array) &&
         !may_overlap_itself(result);
}

inline bool convert_ufunc_loop(PyObject* object, Index number, Loop& loop) {
  if (!PyObject_TypeCheck(object, &PyUFunc_Type)) return false;
  const auto* ufunc = reinterpret_cast<PyUFuncObject*>(object);
  if (ufunc->nout != 1 || ufunc->nargs > most_arguments || ufunc->core_enabled ||
      !ufunc->functions || number < 0 || number >= ufunc->ntypes) {
    return false;
  }
  loop = {ufunc->functions[number], ufunc->data ? ufunc->data[number] : nullptr, ufunc->nargs, {}};
  for (int each = 0; each < ufunc->nargs; ++each) {
    const int type = ufunc->types[number * ufunc->nargs + each];
    if (!PyTypeNum_ISNUMBER(type)) return false;  // a loop over objects needs the GIL
    PyArray_Descr* dtype = PyArray_DescrFromType(type);
    loop.sizes[each] = PyDataType_ELSIZE(dtype);
    Py_DECREF(dtype);
  }
  return loop.run != nullptr;
}

// A ufunc, or None for our own loops; the number of a loop; and the slots of its arguments.
inline bool convert(PyObject* object, Step& step) {
  Index number;
  if (!PyTuple_Check(object) || PyTuple_GET_SIZE(object) != 3 ||
      !convert(PyTuple_GET_ITEM(object, 1), number) ||
      !convert(PyTuple_GET_ITEM(object, 2), step.slots)) {
    return false;
  }
  PyObject* ufunc = PyTuple_GET_ITEM(object, 0);
  if (ufunc != Py_None) return convert_ufunc_loop(ufunc, number, step.loop);
  const Loop* own = numbered_loop(number);
  if (own) step.loop = *own;
  return own;
}

// From a tuple, which no other thread can take an item from.
template <class T>
bool convert(PyObject* object, std::vector<T>& items) {
  if (!PyTuple_Check(object)) return false;
  try {
    items.resize(PyTuple_GET_SIZE(object));
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
  for (T& item : items) {
    if (!convert(PyTuple_GET_ITEM(object, &item - items.data()), item)) return false;
  }
  return true;
}

// bfloat16 is ml_dtypes' addition to numpy. It is noted here when the first such array arrives.
inline PyArray_Descr* bfloat16_dtype = nullptr;

inline bool is_bfloat16(PyArray_Descr* dtype) {
  if (!bfloat16_dtype && std::strcmp(dtype->typeobj->tp_name, "ml_dtypes.bfloat16") == 0) {
    bfloat16_dtype = PyArray_DescrFromTypeObject(reinterpret_cast<PyObject*>(dtype->typeobj));
  }
  return bfloat16_dtype && dtype->typeobj == bfloat16_dtype->typeobj;
}

// Points at some memory, and says whether its elements are of a dtype that the pointer is for.
template <class T>
bool point_at(void* address, PyArray_Descr* dtype, T*& pointer) {
  pointer = static_cast<T*>(address);
  return dtype->type_num == type_number<std::remove_const_t<T>>;
}

template <class T>
bool point_at(void* address, PyArray_Descr* dtype, FloatPointer<T>& pointer) {
  const int type = dtype->type_num;
  pointer = {address, type == NPY_FLOAT32 ? Format::float32
                      : type == NPY_HALF  ? Format::float16
                                          : Format::bfloat16};
  return pointer.format != Format::bfloat16 || is_bfloat16(dtype);
}

// The way back: an address, and a new reference to a dtype.
template <class T>
std::pair<const void*, PyArray_Descr*> pointed_at(T* pointer) {
  return {pointer, PyArray_DescrFromType(type_number<std::remove_const_t<T>>)};
}

template <class T>
std::pair<const void*, PyArray_Descr*> pointed_at(FloatPointer<T> pointer) {
  if (pointer.format != Format::bfloat16) {
    return {pointer.address, PyArray_DescrFromType(pointer.is_float32() ? NPY_FLOAT32 : NPY_HALF)};
  }
  Py_INCREF(bfloat16_dtype);
  return {pointer.address, bfloat16_dtype};
}

// An array for numpy to look through, which does not own its memory.
template <class T>
PyObject* borrow(const Array<T>& array) {
  const auto [address, dtype] = pointed_at(array.data);
  Dims strides = array.strides;
  for (int dim = 0; dim < array.rank(); ++dim) strides[dim] *= PyDataType_ELSIZE(dtype);
  return PyArray_NewFromDescr(&PyArray_Type, dtype, array.rank(), array.shape.values,
                              strides.values, const_cast<void*>(address), NPY_ARRAY_WRITEABLE,
                              nullptr);
}

template <class T>
bool copy_aligned(PyArrayObject* source, Array<T>& result) {
  try {
    result.strides = Layout::row_major(result.shape).strides;
    result.memory = Memory(result.size(), PyArray_ITEMSIZE(source));
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
  point_at(result.memory.get(), PyArray_DESCR(source), result.data);
  PyObject* target = borrow(result);
  const bool copied =
      target && PyArray_CopyInto(reinterpret_cast<PyArrayObject*>(target), source) == 0;
  Py_XDECREF(target);
  return copied;
}

template <class T>
bool convert(PyObject* object, Array<T>& result) {
  if (!PyArray_Check(object)) return false;
  auto* array = reinterpret_cast<PyArrayObject*>(object);
  if (!point_at(PyArray_DATA(array), PyArray_DESCR(array), result.data) ||
      !PyArray_ISNOTSWAPPED(array) || PyArray_NDIM(array) > max_rank ||
      !(std::is_const_v<T> || PyArray_ISWRITEABLE(array))) {
    return false;
  }
  // Sizes of elements are powers of two, and a shift is much quicker than a division.
  const int shift = __builtin_ctz(PyArray_ITEMSIZE(array));
  result.shape.rank = result.strides.rank = PyArray_NDIM(array);
  for (int dim = 0; dim < result.rank(); ++dim) {
    result.shape[dim] = PyArray_DIM(array, dim);
    result.strides[dim] = PyArray_STRIDE(array, dim) >> shift;
  }
  return PyArray_ISALIGNED(array) || (std::is_const_v<T> && copy_aligned(array, result));
}

template <class T>
bool convert(PyObject* object, std::optional<T>& result) {
  return object == Py_None || convert(object, result.emplace());
}

inline PyObject* to_python(bool value) { return PyBool_FromLong(value); }
inline PyObject* to_python(Index value) { return PyLong_FromSsize_t(value); }

// Makes a borrowed array the owner of its memory.
inline PyObject* owning(PyObject* array, Memory& memory) {
  const auto free_block = [](PyObject* capsule) {
    release(PyCapsule_GetPointer(capsule, nullptr));
  };
  if (!array) return nullptr;
  PyObject* owner = PyCapsule_New(memory.get(), nullptr, free_block);
  if (owner) memory.detach();
  if (!owner || PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array), owner) < 0) {
    Py_CLEAR(array);
  }
  return array;
}

// An array must own its memory, which passes to numpy.
template <class T>
PyObject* to_python(Array<T>& array) {
  return owning(borrow(array), array.memory);
}

inline PyObject* to_python(Strided& array) { return owning(borrow(array), array.memory); }

inline PyObject* to_python(Arrays& arrays) {
  PyObject* result = PyTuple_New(arrays.size());
  for (std::size_t each = 0; result && each < arrays.size(); ++each) {
    PyObject* item = to_python(arrays[each]);
    PyTuple_SET_ITEM(result, each, item);
    if (!item) Py_CLEAR(result);
  }
  return result;
}

template <class... T>
PyObject* to_python(std::tuple<T...>& values);

template <class T>
PyObject* to_python(std::optional<T>& value) {
  return value ? to_python(*value) : Py_NewRef(Py_None);
}

template <class... T>
PyObject* to_python(std::tuple<T...>& values) {
  PyObject* result = PyTuple_New(sizeof...(T));
  Index filled = 0;
  const auto add = [&](auto& value) {
    PyObject* item = to_python(value);
    PyTuple_SET_ITEM(result, filled++, item);
    return item != nullptr;
  };
  if (result && !std::apply([&](auto&... each) { return (add(each) && ...); }, values)) {
    Py_CLEAR(result);
  }
  return result;
}

// The one thread on which Python handles signals.
inline unsigned long main_thread;

// Runs the handlers of any signals that have come, and says whether one of them raised.
inline bool has_signal_raised(void* thread) {
  PyEval_RestoreThread(static_cast<PyThreadState*>(thread));
  const bool has_raised = PyErr_CheckSignals() < 0;
  PyEval_SaveThread();
  return has_raised;
}

// Returns false, with a Python exception set, if `work(context)` throws.
inline bool run_without_gil(void (*work)(void*), void* context) {
  PyObject* error = nullptr;
  const char* message = "not enough memory for a result of this size";
  PyThreadState* thread = PyEval_SaveThread();
  try {
    std::optional<Watch> watch;
    if (PyThread_get_thread_ident() == main_thread) watch.emplace(has_signal_raised, thread);
    work(context);
  } catch (const Interrupted&) {
    // The signal's handler has set the exception.
  } catch (const BadArgument& bad) {
    error = PyExc_ValueError;
    message = bad.problem;
  } catch (const std::bad_alloc&) {
    error = PyExc_MemoryError;
  }
  PyEval_RestoreThread(thread);
  if (error && !PyErr_Occurred()) PyErr_SetString(error, message);
  return !PyErr_Occurred();
}

template <class Result, class... Parameters>
PyObject* call(Result (*function)(Parameters...), PyObject* const* objects, Index count) {
  if (count != sizeof...(Parameters)) {
    return PyErr_Format(PyExc_TypeError, "expected %zu arguments", sizeof...(Parameters));
  }
  std::tuple<std::decay_t<Parameters>...> arguments;
  if (!std::apply([&](auto&... each) { return (convert(*objects++, each) && ...); }, arguments)) {
    const bool is_mismatch = !PyErr_Occurred() || PyErr_ExceptionMatches(PyExc_TypeError) ||
                             PyErr_ExceptionMatches(PyExc_OverflowError);
    if (!is_mismatch) return nullptr;
    PyErr_Clear();
    Py_RETURN_NONE;
  }
  std::optional<std::conditional_t<std::is_void_v<Result>, bool, Result>> result;
  auto work = [&] {
    if constexpr (std::is_void_v<Result>) {
      std::apply(function, arguments);
    } else {
      result.emplace(std::apply(function, arguments));
    }
  };
  const auto run = [](void* context) { (*static_cast<decltype(work)*>(context))(); };
  return run_without_gil(run, &work) ? to_python(result) : nullptr;
}

template <auto Function>
PyMethodDef method(const char* name) {
  const auto entry = +[](PyObject*, PyObject* const* objects, Py_ssize_t count) {
    return call(Function, objects, count);
  };
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(entry)), METH_FASTCALL,
          nullptr};
}

}  // namespace typedtensor::binding
