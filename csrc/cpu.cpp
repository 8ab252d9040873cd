#include "cpu.h"

#include <atomic>
#include <stdexcept>

namespace esib::cpu {
namespace {

struct KernelSet {
  const char* name;
  void (*run)(const Operation&);
  void (*run_dense)(const DenseOperation&);
};

const std::vector<KernelSet>& supported() {
  static const std::vector<KernelSet> sets = [] {
    std::vector<KernelSet> found{{"portable", run_with<4>, run_with<4>}};
#ifdef ESIB_X86
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
      found.push_back({"avx2", run_with<8>, run_with<8>});
      if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
        found.push_back({"avx512", run_with<16>, run_with<16>});
      }
    }
#endif
    return found;
  }();
  return sets;
}

std::atomic<const KernelSet*>& current() {
  static std::atomic<const KernelSet*> set{&supported().back()};
  return set;
}

}  // namespace

void run(const Operation& operation) { current().load()->run(operation); }

void run(const DenseOperation& operation) { current().load()->run_dense(operation); }

bool is_amd() {
#ifdef ESIB_X86
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

bool is_zen3_or_later() {
#ifdef ESIB_X86
  return is_amd() && __builtin_cpu_supports("vpclmulqdq");  // Which came with Zen 3.
#else
  return false;
#endif
}

bool has_bfloat16() {
#ifdef ESIB_X86
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

bool has_vnni() {
#ifdef ESIB_X86
  return __builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

std::vector<std::string> supported_kernels() {
  std::vector<std::string> names;
  for (const KernelSet& set : supported()) names.push_back(set.name);
  return names;
}

std::string current_kernels() { return current().load()->name; }

void use_kernels(const std::string& name) {
  std::string choices;
  for (const KernelSet& set : supported()) {
    if (name == set.name) return current().store(&set);
    choices += (choices.empty() ? "" : ", ") + std::string(set.name);
  }
  throw std::invalid_argument("this processor has no CPU kernels named '" + name + "'; it can run: " + choices);
}

}  // namespace esib::cpu
