// The CPU back end: one set of kernels for each SIMD width, chosen at run time.
#pragma once

#include <string>
#include <vector>

#include "dense/operations.h"
#include "operations.h"

namespace esib::cpu {

// Defined by cpu_kernels.cpp and cpu_dense.cpp, which are compiled once for each width.
template <int Width>
void run_with(const Operation& operation);
template <int Width>
void run_with(const DenseOperation& operation);

void run(const Operation& operation);
void run(const DenseOperation& operation);

bool is_amd();

// Whether it is AMD's Zen 3 or later, which multiplies integers in two units where Zen 2 has one.
bool is_zen3_or_later();

// Whether it has AVX-512 BF16.
bool has_bfloat16();

// Whether it has AVX-512 VNNI.
bool has_vnni();

// The names of the kernel sets that this processor can run, widest last.
std::vector<std::string> supported_kernels();

std::string current_kernels();

// Throws std::invalid_argument for a set that is not supported.
void use_kernels(const std::string& name);

}  // namespace esib::cpu
