# find_nvcc(OUT)
#
# Sets OUT to an nvcc that can build the kernels, or to nothing for a build without CUDA. The environment variable
# ESIB_FAST_CUDA decides: 1 needs nvcc, 0 ignores it, and unset uses it if it is there.
function(find_nvcc out)
  set(${out} "" PARENT_SCOPE)
  set(wanted "$ENV{ESIB_FAST_CUDA}")
  if(NOT wanted MATCHES "^[01]?$")
    message(FATAL_ERROR "ESIB_FAST_CUDA must be 1, 0 or unset, not '${wanted}'.")
  elseif(wanted STREQUAL "0")
    return()
  endif()

  set(nvcc "$ENV{CUDACXX}")
  if(NOT nvcc)
    unset(nvcc)
    find_program(nvcc nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin NO_CACHE)
  endif()
  if(NOT nvcc)
    if(wanted STREQUAL "1")
      message(FATAL_ERROR "ESIB_FAST_CUDA=1, but there is no nvcc. Put it on PATH, or set CUDA_HOME.")
    endif()
    return()
  endif()

  # Fails for a toolkit before CUDA 12, one that lacks its headers, and a host compiler that nvcc rejects.
  set(trial "${CMAKE_CURRENT_BINARY_DIR}/nvcc_trial.cu")
  file(WRITE "${trial}" "#include <concepts>\n#include <cuda_bf16.h>\nint main() { return cudaGetLastError(); }\n")
  if(NOT "$ENV{CUDAHOSTCXX}" STREQUAL "")
    set(host_compiler "-ccbin=$ENV{CUDAHOSTCXX}")
  endif()
  execute_process(COMMAND "${nvcc}" ${host_compiler} -std=c++20 -c "${trial}" -o "${trial}.o"
                  RESULT_VARIABLE status OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${nvcc} cannot build the CUDA kernels, which need CUDA 12 or later and a host compiler that "
                        "it supports (CUDAHOSTCXX names one). Set ESIB_FAST_CUDA=0 to build for the CPU alone.\n"
                        "It ended with: ${status}\n${log}")
  endif()
  set(${out} "${nvcc}" PARENT_SCOPE)
endfunction()
