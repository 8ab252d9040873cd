cmake_minimum_required(VERSION 3.24)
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
if(OpenMP_CXX_FOUND)
  target_link_libraries(esib_options INTERFACE OpenMP::OpenMP_CXX)
else()
  message(WARNING "No OpenMP: the CPU kernels will use one thread.")
endif()

pybind11_add_module(_native NO_EXTRAS
  csrc/bindings/call.cpp csrc/bindings/module.cpp csrc/bindings/nn.cpp csrc/bindings/tree.cpp
  csrc/cpu.cpp csrc/tree/schedule.cpp)
target_link_libraries(_native PRIVATE esib_options)

# One copy of the CPU kernels with `width` floats to a register; the other arguments are its compiler flags.
function(add_cpu_kernels width)
  add_library(cpu_kernels_${width} OBJECT csrc/cpu_kernels.cpp)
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
