cmake_minimum_required(VERSION 3.26)
project(esib_fast LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP COMPONENTS CXX)

add_library(esib_options INTERFACE)
target_include_directories(esib_options INTERFACE csrc)
target_compile_options(esib_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND LINUX)  # csrc/platform/threads.h says why.
  target_compile_definitions(esib_options INTERFACE ESIB_GOMP)
elseif(OpenMP_CXX_FOUND)
  target_link_libraries(esib_options INTERFACE OpenMP::OpenMP_CXX)
else()
  message(WARNING "No OpenMP: the CPU kernels will use one thread.")
endif()

pybind11_add_module(_native NO_EXTRAS
  csrc/bindings/call.cpp csrc/bindings/module.cpp csrc/bindings/nn.cpp csrc/bindings/pointer.cpp
  csrc/bindings/dense.cpp csrc/bindings/tree.cpp csrc/cpu.cpp csrc/tree/schedule.cpp)
target_link_libraries(_native PRIVATE esib_options)
# Compiled one by one, the bindings would each spend most of their time on pybind11's headers.
file(GLOB bindings csrc/bindings/*.cpp)
set_source_files_properties(${bindings} PROPERTIES UNITY_GROUP bindings)
set_target_properties(_native PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

# One copy of the CPU kernels with `width` floats to a register; the other arguments are its compiler flags.
function(add_cpu_kernels width)
  add_library(cpu_kernels_${width} OBJECT csrc/cpu_kernels.cpp csrc/cpu_dense.cpp)
  target_compile_definitions(cpu_kernels_${width} PRIVATE ESIB_WIDTH=${width})
  target_compile_options(cpu_kernels_${width} PRIVATE -ffp-contract=fast -fno-math-errno ${ARGN})
  target_link_libraries(cpu_kernels_${width} PRIVATE esib_options)
  target_link_libraries(_native PRIVATE cpu_kernels_${width})
endfunction()

add_cpu_kernels(4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  target_compile_definitions(_native PRIVATE ESIB_X86)
  add_cpu_kernels(8 -mavx2 -mfma)
  add_cpu_kernels(16 -mavx2 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()

# build_backend.py gives either CMAKE_CUDA_COMPILER or NO_CUDA_REASON.
if(CMAKE_CUDA_COMPILER)
  include(csrc/cmake/cuda_architectures.cmake)
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-code OUTPUT_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "sm_[0-9]+" known "${known}")
  choose_cuda_architectures(codes "${known}" "$ENV{TORCH_CUDA_ARCH_LIST}")
  list(JOIN codes " " architectures)
  message(STATUS "esib_fast: CUDA kernels for ${architectures}")

  enable_language(CUDA)
  # The architectures are given as flags, which covers the suffixes of any nvcc.
  set_target_properties(_native PROPERTIES CUDA_ARCHITECTURES OFF CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Static)

  list(TRANSFORM codes REPLACE "^(sm|compute)_(.+)$" "-gencode=arch=compute_\\2,code=\\1_\\2" OUTPUT_VARIABLE flags)
  target_sources(_native PRIVATE csrc/cuda_backend.cpp csrc/cuda_context.cpp csrc/cuda_kernels.cu)
  set_source_files_properties(csrc/cuda_kernels.cu PROPERTIES COMPILE_OPTIONS "${flags};--threads=0")
  target_include_directories(_native SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  target_compile_definitions(_native PRIVATE ESIB_CUDA_ARCHITECTURES="${architectures}")
  target_link_libraries(_native PRIVATE ${CMAKE_DL_LIBS})
  # The static runtime stays private, so that it and torch's own never answer each other's calls.
  target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
else()
  message(STATUS "esib_fast: no CUDA kernels: ${NO_CUDA_REASON}")
  # A compiler's message may hold any character, which a definition on a command line cannot.
  file(WRITE "${CMAKE_BINARY_DIR}/no_cuda.h" "#define ESIB_NO_CUDA_REASON R\"reason(${NO_CUDA_REASON})reason\"\n")
  target_compile_options(_native PRIVATE "-include${CMAKE_BINARY_DIR}/no_cuda.h")
endif()
