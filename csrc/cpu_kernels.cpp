// Compiled once for each instruction set, with ESIB_WIDTH floats to a register. Every function that this file emits
// has that width in its template arguments, so the linker cannot mix the sets.
#include "cpu.h"
#include "nn/attention_cpu.h"
#include "platform/launch_cpu.h"
#include "platform/simd.h"
#include "pointer/cached_cpu.h"

namespace esib::cpu {

template <int Width>
void run_with(const Operation& operation) {
  std::visit([](const auto& op) { launch<Simd<Width>>(op); }, operation);
}

template void run_with<ESIB_WIDTH>(const Operation&);

}  // namespace esib::cpu
