// The CUDA body of Dots. A warp takes one head of one row, and a lane one key at a time: a head's part of a key is
// about one cache line, too short to share out. A lane reads back only scores that it wrote itself.
#pragma once

#include "platform/launch_cuda.cuh"
#include "pointer/cached.h"

namespace esib::cuda {

template <class T>
__global__ void __launch_bounds__(kThreads, 1) dots_kernel(const Dots op) {
  using V = PacketOf<T>;
  const int64_t width = op.lists.entries.cols, size = op.keys.cols / op.heads;
  const Columns columns{0, size, V::kWidth};
  for (int64_t i = blockIdx.x * kWarps + threadIdx.y; i < op.out.rows * op.heads; i += gridDim.x * kWarps) {
    const int64_t r = i / op.heads, head = i - r * op.heads;
    const int32_t* list = op.lists.of(r);
    const T* query = op.queries.row<T>(r) + head * size;
    float *out = op.out[r] + head * width, top = -kInfinity, total = 0;
    for (int64_t j = threadIdx.x; j < width; j += kWarpSize) {
      float score = -kInfinity;
      if (op.lists.holds(list[j])) {
        const T* key = op.keys.row<T>(list[j]) + head * size;
        V sum = V::splat(0);
        columns.each<V>(size, [&](int64_t c, int n) { sum = sum + V::load(query + c, n) * V::load(key + c, n); });
        score = op.scale * sum.sum();
      }
      top = fmaxf(top, out[j] = score);
    }
    if (!op.softmax) continue;

    top = warp_max(top);
    for (int64_t j = threadIdx.x; j < width; j += kWarpSize) {
      total += out[j] = op.lists.holds(list[j]) ? expf(out[j] - top) : 0;
    }
    total = warp_sum(total);
    for (int64_t j = threadIdx.x; total != 0 && j < width; j += kWarpSize) out[j] = __fdividef(out[j], total);
  }
}

inline void launch(const Target& target, const Dots& op) {
  const dim3 grid = grid_for(target, ceil_div(op.out.rows * op.heads, kWarps), 1);
  with_storage(op.dtype, [&]<class T>(T) { enqueue(target, dots_kernel<T>, grid, {kWarpSize, kWarps}, op); });
}

}  // namespace esib::cuda
