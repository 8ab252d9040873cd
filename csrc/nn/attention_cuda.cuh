// CUDA bodies of the attention operations that sum over columns.
//
// A block is kWarps warps: threadIdx.y is the warp and threadIdx.x the lane. A loop that holds a shuffle never depends
// on the lane, and one that holds a barrier depends on neither.
#pragma once

#include "nn/attention.h"
#include "platform/launch_cuda.cuh"

namespace esib::cuda {

// out[r, j] = the sum of term(r, key, column, n) over `d` columns for the j-th key of row r, and `padding` past its
// group. A warp takes one key at a time.
template <class V, class Term>
ESIB_DEVICE void sum_for_each_key(const Matrix<float>& out, const Groups& groups, int64_t d, float padding, Term term) {
  const Columns columns{threadIdx.x * V::kWidth, d, kWarpSize * V::kWidth};
  for (int64_t r = blockIdx.x; r < out.rows; r += gridDim.x) {
    const Range seen = groups.keys_of(r);
    for (int64_t j = blockIdx.y * kWarps + threadIdx.y; j < groups.width; j += gridDim.y * kWarps) {
      float value = padding;
      if (j < seen.size) {
        V total = V::splat(0);
        columns.each<V>(d, [&](int64_t c, int n) { total = total + term(r, seen.first + j, c, n); });
        value = warp_sum(total.sum());
      }
      if (threadIdx.x == 0) out[r][j] = value;
    }
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads) scores_kernel(const Scores op) {
  using V = PacketOf<T>;
  sum_for_each_key<V>(op.scores, op.groups, op.keys.cols, -kInfinity, [&](int64_t r, int64_t key, int64_t c, int n) {
    const V inner = V::load(op.queries.row<T>(r) + c, n) + V::load(op.keys.row<T>(key) + c, n);
    return V::load(op.weight.data + c, n) * tanh(inner);
  });
}

inline void launch(const Target& target, const Scores& op) {
  const dim3 grid = grid_for(target, op.scores.rows, ceil_div(op.groups.width, kWarps));
  with_storage(op.dtype, [&]<class T>(T) { enqueue(target, scores_kernel<T>, grid, {kWarpSize, kWarps}, op); });
}

// A block takes a row and a tile of kWarpSize packets. Its warps share out the keys, then add up in a fixed order.
template <class T>
__global__ void __launch_bounds__(kThreads) pool_kernel(const Pool op) {
  using V = PacketOf<T>;
  constexpr int64_t kTile = kWarpSize * V::kWidth;
  __shared__ float sums[kWarps][V::kWidth][kWarpSize];  // The lane comes last, so that each has its own bank.
  const int lane = threadIdx.x, warp = threadIdx.y;
  const int64_t d = op.context.cols;

  for (int64_t r = blockIdx.x; r < op.context.rows; r += gridDim.x) {
    const Range seen = op.groups.keys_of(r);
    const float* scores = op.scores[r];
    float top = -kInfinity, total = 0;
    for (int64_t j = lane; j < seen.size; j += kWarpSize) top = fmaxf(top, scores[j]);
    top = warp_max(top);
    for (int64_t j = lane; j < seen.size; j += kWarpSize) total += expf(scores[j] - top);
    const float scale = __fdividef(1, warp_sum(total));
    const auto weight = [&](int64_t j) { return expf(scores[j] - top) * scale; };
    if (blockIdx.y == 0) {
      for (int64_t j = warp * kWarpSize + lane; j < op.groups.width; j += kThreads) {
        op.weights[r][j] = j < seen.size ? weight(j) : 0;
      }
    }

    for (int64_t tile = blockIdx.y * kTile; tile < d; tile += gridDim.y * kTile) {
      const int64_t c = tile + lane * V::kWidth;
      const int n = static_cast<int>(clamp(d - c, 0, V::kWidth));
      V sum = V::splat(0);
      for (int64_t j = warp; n > 0 && j < seen.size; j += kWarps) {
        sum = sum + V::splat(weight(j)) * V::load(op.values.row<T>(seen.first + j) + c, n);
      }
#pragma unroll
      for (int i = 0; i < V::kWidth; ++i) sums[warp][i][lane] = sum.lanes[i];
      __syncthreads();  // Every warp's share is written.
      if (warp == 0 && n > 0) {
#pragma unroll
        for (int i = 0; i < V::kWidth; ++i) {
          for (int other = 1; other < kWarps; ++other) sum.lanes[i] += sums[other][i][lane];
        }
        sum.store(op.context.row<T>(r) + c, n);
      }
      __syncthreads();  // The shares are read, and the next tile may replace them.
    }
  }
}

inline void launch(const Target& target, const Pool& op) {
  with_storage(op.dtype, [&]<class T>(T) {
    const int64_t tiles = greater(ceil_div(op.context.cols, kWarpSize * PacketOf<T>::kWidth), 1);
    enqueue(target, pool_kernel<T>, grid_for(target, op.context.rows, tiles), {kWarpSize, kWarps}, op);
  });
}

// Leaves each u_j in grad_scores.
template <class T>
__global__ void __launch_bounds__(kThreads) pool_weights_backward_kernel(const PoolScoresBackward op) {
  using V = PacketOf<T>;
  sum_for_each_key<V>(op.grad_scores, op.groups, op.values.cols, 0, [&](int64_t r, int64_t key, int64_t c, int n) {
    return V::load(op.grad_context[r] + c, n) * V::load(op.values.row<T>(key) + c, n);
  });
}

// A warp takes a row.
static __global__ void __launch_bounds__(kThreads) softmax_backward_kernel(const PoolScoresBackward op) {
  for (int64_t r = blockIdx.x * kWarps + threadIdx.y; r < op.grad_scores.rows; r += gridDim.x * kWarps) {
    const int64_t size = op.groups.keys_of(r).size;
    float* grad = op.grad_scores[r];
    float mean = 0;
    for (int64_t j = threadIdx.x; j < size; j += kWarpSize) mean += op.weights[r][j] * grad[j];
    mean = warp_sum(mean);
    for (int64_t j = threadIdx.x; j < size; j += kWarpSize) grad[j] = op.weights[r][j] * (grad[j] - mean);
  }
}

// Two kernels, so that the keys of a few rows can spread over the whole GPU.
inline void launch(const Target& target, const PoolScoresBackward& op) {
  const int64_t rows = op.groups.width ? op.grad_scores.rows : 0;
  const dim3 grid = grid_for(target, rows, ceil_div(op.groups.width, kWarps)), block(kWarpSize, kWarps);
  with_storage(op.dtype, [&]<class T>(T) { enqueue(target, pool_weights_backward_kernel<T>, grid, block, op); });
  enqueue(target, softmax_backward_kernel, grid_for(target, ceil_div(rows, kWarps), 1), block, op);
}

}  // namespace esib::cuda
