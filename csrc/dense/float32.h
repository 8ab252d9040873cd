// The float32 product. With few rows it is bound by memory, and reads the right factor once, where it lies.
#pragma once

#include "dense/blocked.h"
#include "dense/linear.h"
#include "dense/streamed.h"

namespace esib::cpu {

// A word is one term.
template <class V>
struct Singles {
  static constexpr int kTerms = 1;
  using Sums = V;

  static ESIB_HD V word(const V (&terms)[kTerms]) { return terms[0]; }
  static ESIB_HD V add_products(V sums, V a, V b) { return sums + a * b; }
};

template <class V>
void launch(const Product& op) {
  if (op.right.transposed && !op.left.transposed) {
    return FloatLinear<V>{{op.out, op.left.stored, {}, {{op.right.stored, {}, op.bias}}}}.run();
  }
  if (op.out.rows <= kFewRows && !op.left.transposed) return Streamed<V>{op}.run();
  Blocked<V, Singles<V>>{op}.run();
}

}  // namespace esib::cpu
