pimcc_library(sim PUBLIC pimcc_ir PRIVATE Eigen3::Eigen)

include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=native PIMCC_HAS_MARCH_NATIVE)
set(vectorise $<$<CONFIG:Release>:-O3> -ffp-contract=fast -fno-math-errno -fno-trapping-math)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 warns about its own AVX-512 headers.
  list(APPEND vectorise -Wno-maybe-uninitialized)
  # For AMD's Zen, GCC leaves the smallest tile's products unfused, so a result's last bit would depend on the batch.
  list(APPEND vectorise --param=avoid-fma-max-bits=0)
endif()
if(PIMCC_HAS_MARCH_NATIVE AND NOT PIMCC_PORTABLE)
  list(APPEND vectorise -march=native)
endif()
set_source_files_properties(values/matrix_product.cpp values/vector_unit.cpp
                            PROPERTIES COMPILE_OPTIONS "${vectorise}" SKIP_PRECOMPILE_HEADERS ON)

# These pick their instructions at run time. Nothing is fused, so that a seed gives one result on every processor.
set(same_everywhere $<$<CONFIG:Release>:-O3> -ffp-contract=off -fno-math-errno -fno-trapping-math -Wno-psabi)
set_source_files_properties(device/column_loops.cpp device/digit_product.cpp device/vector_arithmetic.cpp device/wires.cpp
                            device/activity.cpp
                            PROPERTIES COMPILE_OPTIONS "${same_everywhere}" SKIP_PRECOMPILE_HEADERS ON)
# The engine reads what it has just written. A vector load of two fields that were stored one by one stalls.
set_source_files_properties(timing/front_end.cpp timing/path_log.cpp timing/units.cpp
                            PROPERTIES COMPILE_OPTIONS "-fno-tree-slp-vectorize;$<$<CONFIG:Release>:-O3>"
                                       SKIP_PRECOMPILE_HEADERS ON)
