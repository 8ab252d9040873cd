// Random arguments for kernels. Each lies in an allocation that ends where it ends, so that any overrun is seen.
#pragma once

#include <cstdlib>
#include <functional>
#include <memory>
#include <random>
#include <vector>

#include "platform/simd.h"

namespace esib {

class Buffers {
 public:
  // With `skewed`, matrices start one element past a 16-byte boundary and have a gap after each row.
  Buffers(Dtype dtype, bool skewed) : dtype(dtype), skew_(skewed) {}

  const Dtype dtype;

  int32_t integer(int64_t low, int64_t high) {
    return static_cast<int32_t>(std::uniform_int_distribution<int64_t>(low, high)(random_));
  }

  template <class T>
  Matrix<T> floats(int64_t rows, int64_t cols) {
    using Plain = std::remove_const_t<T>;
    const int64_t stride = cols + skew_, size = rows && cols ? (rows - 1) * stride + cols : 0;
    Plain* data = allocate<Plain>(skew_ + size) + skew_;
    for (int64_t i = 0; i < size; ++i) Simd<4>::splat(integer(-64, 64) / 32.0f).store(data + i, 1);
    const Matrix<Plain> matrix{data, rows, cols, stride};
    readers_.push_back([matrix](std::vector<float>& out) {
      for (int64_t r = 0; r < matrix.rows; ++r) {
        for (int64_t c = 0; c < matrix.cols; ++c) out.push_back(Simd<4>::load(matrix[r] + c, 1).v[0]);
      }
    });
    return {data, rows, cols, stride};
  }

  Stored stored(int64_t rows, int64_t cols, Dtype type) {
    Stored out;
    with_storage(type, [&]<class T>(T) {
      const Matrix<T> matrix = floats<T>(rows, cols);
      out = {matrix.data, rows, cols, matrix.stride};
    });
    return out;
  }

  Stored stored(int64_t rows, int64_t cols) { return stored(rows, cols, dtype); }

  // Element i is value(i).
  template <class T, class Value>
  Span<T> span(int64_t size, Value value) {
    auto* data = allocate<std::remove_const_t<T>>(size);
    for (int64_t i = 0; i < size; ++i) data[i] = value(i);
    return {data, size};
  }

  template <class T = const int32_t>
  Span<T> integers(int64_t size, int64_t low, int64_t high) {
    return span<T>(size, [&](int64_t) { return integer(low, high); });
  }

  Matrix<int32_t> integer_matrix(int64_t rows, int64_t cols, int64_t low, int64_t high) {
    return {integers<int32_t>(rows * cols, low, high).data, rows, cols, cols};
  }

  // Everything that the float matrices now hold.
  std::vector<float> contents() const {
    std::vector<float> out;
    for (const auto& read : readers_) read(out);
    return out;
  }

 private:
  template <class T>
  T* allocate(int64_t size) {
    owned_.emplace_back(std::malloc(size * sizeof(T)), std::free);
    return static_cast<T*>(owned_.back().get());
  }

  const int64_t skew_;
  std::mt19937 random_{1};
  std::vector<std::shared_ptr<void>> owned_;
  std::vector<std::function<void(std::vector<float>&)>> readers_;
};

}  // namespace esib
