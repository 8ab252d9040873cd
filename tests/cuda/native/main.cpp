// Usage: program PART. Runs the emulated CUDA kernels beside the portable CPU kernels.
#include <cstdio>
#include <map>

#include "cases.h"
#include "cpu.h"
#include "cuda_backend.h"

void esib::on_cpu(const Operation& operation) { cpu::run_with<4>(operation); }

void esib::on_cuda(const Operation& operation) { cuda::run(operation, 0, 0); }

int main(int, char** arguments) {
  using namespace esib;
  const std::map<std::string, void (*)()> parts{
      {"rows", check_rows},
      {"attention", check_attention},
      {"wild_indices", check_wild_indices},
      {"tree_search", check_tree_search},
      {"pointer_search", check_pointer_search},
      {"cached", check_cached},
      {"wild_arenas", check_wild_arenas},
      {"devices", check_devices},
  };
  try {
    parts.at(arguments[1])();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
  std::puts("passed");
}
