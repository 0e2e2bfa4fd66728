set(PIMCC_ONNX_TESTDATA /usr/share/libonnx-testdata/data CACHE PATH "ONNX's backend test data")

# The test `name` runs a folder of cases. ARGN goes to run_cases.py, which passes on to pimcc what it does not know.
function(pimcc_cases name cases)
  add_test(NAME ${name} COMMAND ${PIMCC_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/run_cases.py $<TARGET_FILE:pimcc> ${cases} ${ARGN})
endfunction()

set(data ${PROJECT_SOURCE_DIR}/tests/data)
pimcc_cases(cases ${data}/cases)
pimcc_cases(cases_searched ${data}/cases --effort 1 --target mesh64)
pimcc_cases(cases_variants ${data}/variants.tar.xz)
pimcc_cases(cases_dialects ${data}/dialects.tar.xz)
pimcc_cases(cases_networks ${data}/networks.tar.xz --random-chips 1)
pimcc_cases(conformance ${PIMCC_ONNX_TESTDATA}/node --list ${CMAKE_CURRENT_SOURCE_DIR}/passing.txt)
pimcc_cases(conformance_pytorch ${PIMCC_ONNX_TESTDATA}/pytorch-converted)
set_tests_properties(conformance conformance_pytorch cases_searched cases_variants cases_dialects cases_networks
                     PROPERTIES LABELS release_only)

# On two cores with 8x8 crossbars, nearly every layer is cut, and its partial sums cross between cores.
foreach(bits 8 16)
  pimcc_cases(cases_tiny_chip_${bits}_bit_sums ${data}/cases --target mesh64 --core-count 2 --crossbar-size 8 --crossbar-count 96
              --set local_memory.bytes=4096 --set precision.partial_sum=${bits})
endforeach()
