// Stands in for csrc/cpu.cpp in the emulated Python module: calls on CPU tensors go to the CUDA back end.
#include <stdexcept>

#include "cpu.h"
#include "cuda_backend.h"

namespace esib::cpu {

void run(const Operation& operation) { cuda::run(operation, 0, 0); }

void run(const DenseOperation&) { throw std::invalid_argument("a GPU leaves dense operations to torch"); }

bool is_amd() { return false; }

bool is_zen3_or_later() { return false; }

bool has_bfloat16() { return false; }

bool has_vnni() { return false; }

std::vector<std::string> supported_kernels() { return {current_kernels()}; }

std::string current_kernels() { return "emulated"; }

void use_kernels(const std::string&) { throw std::invalid_argument("the emulated module has one set of kernels"); }

}  // namespace esib::cpu
