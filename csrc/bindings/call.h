// One call of an entry point: turns its tensors into checked views, then launches on their device.
//
// Every check throws a Python TypeError or ValueError that names the entry point and the argument.
#pragma once

#include <pybind11/pybind11.h>

#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "dense/operations.h"
#include "operations.h"

namespace esib {

namespace py = pybind11;

using Handles = std::vector<py::object>;

constexpr int64_t kAny = -1;  // In place of a size that is not prescribed.

// The handle of the caller's CUDA stream, 0 on the CPU. Without one, a call checks its arguments and launches nothing:
// that is the shape rule of the operation.
using Stream = std::optional<std::uintptr_t>;

class Call {
 public:
  Call(const char* entry, Stream stream) : entry_(entry), stream_(stream) {}

  // A float matrix. All those of one call have the same dtype.
  Stored stored(py::handle tensor, const char* name, int64_t rows = kAny, int64_t cols = kAny);

  template <class T>
  Matrix<T> matrix(py::handle tensor, const char* name, int64_t rows = kAny, int64_t cols = kAny) {
    const Stored view = borrow(tensor, name, dtype_name<T>(), 2, rows, cols);
    return {static_cast<T*>(view.data), view.rows, view.cols, view.stride};
  }

  template <class T>
  Span<T> span(py::handle tensor, const char* name, int64_t size = kAny) {
    const Stored view = borrow(tensor, name, dtype_name<T>(), 1, 1, size);
    return {static_cast<T*>(view.data), view.cols};
  }

  // A contiguous matrix, as one vector.
  template <class T>
  Span<T> flat(const Matrix<T>& view, const char* name) const {
    require(view.rows <= 1 || view.stride == view.cols, name, "must be contiguous");
    return {view.data, view.rows * view.cols};
  }

  // Values are checked only on the CPU, since reading them would make a GPU wait. Kernels stay in bounds regardless.
  Indices indices(py::handle tensor, const char* name, int64_t size, int64_t bound);
  Indices offsets(py::handle tensor, const char* name, int64_t size, int64_t total, int64_t largest_step);

  // No dropout if `seed` is None.
  Dropout dropout(py::handle seed, double p, int64_t site, int64_t first_row);

  void require(bool holds, const char* name, const char* cause) const {
    if (!holds) refuse(name, cause);
  }

  bool can_read() const { return stream_ && cuda_device_ < 0; }

  Dtype dtype() const { return dtype_.value(); }

  void launch(const Operation& operation) const;
  void launch(const cpu::DenseOperation& operation) const;

 private:
  template <class T>
  static const char* dtype_name() {
    using Plain = std::remove_const_t<T>;
    if constexpr (std::is_same_v<Plain, float>) return "float32";
    if constexpr (std::is_same_v<Plain, int8_t>) return "int8";
    if constexpr (std::is_same_v<Plain, uint8_t>) return "uint8";
    if constexpr (std::is_same_v<Plain, int32_t>) return "int32";
    if constexpr (std::is_same_v<Plain, int64_t>) return "int64";
    if constexpr (std::is_same_v<Plain, bool>) return "bool";
  }

  // A null `dtype` stands for the call's float type.
  Stored borrow(py::handle tensor, const char* name, const char* dtype, size_t dims, int64_t rows, int64_t cols);
  void check_dtype(py::handle tensor, const char* name, const char* dtype);
  void check_device(py::handle tensor, const char* name);
  std::string about(const char* name) const { return std::string(entry_) + ": " + name + " "; }
  [[noreturn]] void refuse(const char* name, const std::string& cause) const;

  const char* entry_;
  Stream stream_;
  std::optional<Dtype> dtype_;
  py::object device_;     // That of the first tensor.
  int cuda_device_ = -1;  // Its index, or -1 for the CPU.
};

void bind_nn(py::module_& module);
void bind_pointer(py::module_& module);
void bind_dense(py::module_& module);
void bind_tree(py::module_& module);

}  // namespace esib
