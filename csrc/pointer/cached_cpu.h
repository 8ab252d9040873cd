// The SIMD body of Dots. A thread takes whole rows, and reads each key once from end to end.
#pragma once

#include <math.h>

#include "platform/launch_cpu.h"
#include "pointer/cached.h"

namespace esib::cpu {

template <class V>
void launch(const Dots& op) {
  const int64_t width = op.lists.entries.cols, size = op.keys.cols / op.heads;
  with_storage(op.dtype, [&]<class T>(T) {
    parallel_for(op.out.rows, width * op.keys.cols, [&](int64_t r) __attribute__((flatten)) {
      const int32_t* list = op.lists.of(r);
      for (int64_t j = 0; j < width; ++j) {
        for (int64_t head = 0; head < op.heads; ++head) {
          float& score = op.out[r][head * width + j] = -kInfinity;
          if (!op.lists.holds(list[j])) continue;
          const T *query = op.queries.row<T>(r) + head * size, *key = op.keys.row<T>(list[j]) + head * size;
          V total = V::splat(0);
          across<V>(size, [&](int64_t c, int n) { total = total + V::load(query + c, n) * V::load(key + c, n); });
          score = op.scale * total.sum();
        }
      }
      for (int64_t head = 0; op.softmax && head < op.heads; ++head) {
        float *out = op.out[r] + head * width, top = -kInfinity, total = 0;
        for (int64_t j = 0; j < width; ++j) top = fmaxf(top, out[j]);
        for (int64_t j = 0; j < width; ++j) total += out[j] = op.lists.holds(list[j]) ? expf(out[j] - top) : 0;
        for (int64_t j = 0; total != 0 && j < width; ++j) out[j] /= total;
      }
    });
  });
}

}  // namespace esib::cpu
