// Borrowed views of tensors. Only kernels dereference them, on the device that holds the memory.
#pragma once

#include "platform/portable.h"

namespace esib {

// How floats are stored. Arithmetic is always float32.
enum class Dtype { kFloat32, kBFloat16, kFloat16 };

struct BFloat16 {
  uint16_t bits;
};

struct Float16 {
  uint16_t bits;
};

// Calls `body` with a value of the storage type that `dtype` names.
template <class Body>
void with_storage(Dtype dtype, Body body) {
  switch (dtype) {
    case Dtype::kFloat32:
      return body(float{});
    case Dtype::kBFloat16:
      return body(BFloat16{});
    case Dtype::kFloat16:
      return body(Float16{});
  }
}

// A contiguous vector. An optional argument that is absent has a null `data`.
template <class T>
struct Span {
  T* data = nullptr;
  int64_t size = 0;

  ESIB_HD T& operator[](int64_t i) const { return data[i]; }
};

using Indices = Span<const int32_t>;

// Rows that are contiguous and lie `stride` elements apart.
template <class T>
struct Matrix {
  T* data = nullptr;
  int64_t rows = 0, cols = 0, stride = 0;

  ESIB_HD T* operator[](int64_t row) const { return data + row * stride; }
};

// A matrix stored in its operation's `dtype`.
struct Stored {
  void* data = nullptr;
  int64_t rows = 0, cols = 0, stride = 0;

  template <class T>
  ESIB_HD T* row(int64_t r) const {
    return static_cast<T*>(data) + r * stride;
  }
};

}  // namespace esib
