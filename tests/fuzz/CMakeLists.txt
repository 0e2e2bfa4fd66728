option(PIMCC_FUZZ "Link the fuzz targets; the preset `fuzz` sets the flags that they need" OFF)

# The release build only compiles the targets, which keeps them up to date.
if(PIMCC_SANITIZED)
  return()
endif()

add_test(NAME fuzz_seeds COMMAND ${PIMCC_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/make_seeds.py $<TARGET_FILE:pimcc>
                                 ${CMAKE_CURRENT_BINARY_DIR}/corpus)

find_package(Protobuf REQUIRED)
add_library(fuzz_mutator OBJECT mutator.cpp)
pimcc_target_flags(fuzz_mutator)
target_compile_options(fuzz_mutator PRIVATE -O0)
target_compile_definitions(fuzz_mutator PRIVATE ONNX_ML ONNX_NAMESPACE=onnx)
target_link_libraries(fuzz_mutator PUBLIC pimcc_frontend protobuf::libprotobuf)

add_custom_target(fuzzers)
foreach(name ir_text program_code manifest npy npz importer pipeline plan settings)
  if(PIMCC_FUZZ)
    add_executable(fuzz_${name} ${name}.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT ${name}.cpp)
    target_compile_options(fuzz_${name} PRIVATE -O0)
  endif()
  pimcc_target_flags(fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_mutator pimcc_api)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
target_compile_definitions(fuzz_plan PRIVATE PIMCC_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
