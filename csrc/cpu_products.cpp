// Compiled once for each instruction set, like cpu_kernels.cpp.
#include "cpu.h"
#include "platform/simd.h"
#include "products/float32.h"
#include "products/int8.h"

namespace esib::cpu {

template <int Width>
void run_with(const AnyProduct& product) {
  std::visit([](const auto& op) { launch<Simd<Width>>(op); }, product);
}

template void run_with<ESIB_WIDTH>(const AnyProduct&);

}  // namespace esib::cpu
