// The threads of the OpenMP runtime that torch loaded, so that `torch.set_num_threads` governs them.
//
// On Linux that is GCC's. Clang's pragmas would call LLVM's, whose second pool of threads would ignore that setting and
// spin against torch's. So with clang, ESIB_GOMP is defined, and the functions that torch has made global are called by
// hand.
#pragma once

#include <atomic>
#include <cstdint>

#ifdef ESIB_GOMP
extern "C" int omp_get_max_threads();
extern "C" void omp_set_num_threads(int threads);
extern "C" void GOMP_parallel(void (*run)(void*), void* data, unsigned threads, unsigned flags);
#elif defined(_OPENMP)
#include <omp.h>
#endif

namespace esib::cpu {

#if defined(ESIB_GOMP) || defined(_OPENMP)
constexpr bool kThreaded = true;
static inline int most_threads() { return omp_get_max_threads(); }
#else
constexpr bool kThreaded = false;
static inline int most_threads() { return 1; }
#endif

#ifdef ESIB_GOMP
// body(i) for each i below `size`. A thread takes `chunk` of them at a time.
template <class Body>
void share_out(int64_t size, int64_t chunk, Body body) {
  std::atomic<int64_t> next = 0;
  auto work = [&] {
    for (int64_t first; (first = next.fetch_add(chunk, std::memory_order_relaxed)) < size;) {
      for (int64_t i = first; i < first + chunk && i < size; ++i) body(i);
    }
  };
  GOMP_parallel([](void* own) { (*static_cast<decltype(work)*>(own))(); }, &work, 0, 0);
}
#endif

// body(i) for each i below `size`, side by side. Within a body, `most_threads` is 1.
template <class Body>
void each_on_one_thread(int64_t size, Body body) {
  const auto alone = [&](int64_t i) {
#if defined(ESIB_GOMP) || defined(_OPENMP)
    omp_set_num_threads(1);  // It holds until the parallel region ends.
#endif
    body(i);
  };
#ifdef ESIB_GOMP
  share_out(size, 1, alone);
#else
#pragma omp parallel for schedule(dynamic)
  for (int64_t i = 0; i < size; ++i) alone(i);
#endif
}

}  // namespace esib::cpu
