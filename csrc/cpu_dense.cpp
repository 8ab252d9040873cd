// Compiled once for each instruction set, like cpu_kernels.cpp.
#include "cpu.h"
#include "dense/attention.h"
#include "dense/bytes.h"
#include "dense/float32.h"
#include "dense/int8.h"
#include "dense/layer.h"
#include "dense/rounded.h"
#include "dense/scaled.h"
#include "platform/simd.h"

namespace esib::cpu {

template <int Width>
void run_with(const DenseOperation& operation) {
  std::visit([](const auto& op) { launch<Simd<Width>>(op); }, operation);
}

template void run_with<ESIB_WIDTH>(const DenseOperation&);

}  // namespace esib::cpu
