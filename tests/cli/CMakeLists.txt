# Debian's python, which has numpy and onnx, comes before any other on the path.
find_program(PIMCC_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  string(REPLACE "test_" "cli_" test ${name})
  add_test(NAME ${test} COMMAND ${PIMCC_PYTHON} -B -m unittest ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${test} PROPERTIES ENVIRONMENT
                       "PIMCC=$<TARGET_FILE:pimcc>;PYTHONPATH=${PROJECT_BINARY_DIR}/python")
  if(PIMCC_SANITIZED)
    # A sanitized build is some twenty times slower.
    set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT PIMCC_TEST_WITHOUT_SEARCH=1)
  endif()
endforeach()
# The memory cap leaves no room for a sanitizer's shadow memory.
set_tests_properties(cli_limits cli_mutations PROPERTIES LABELS release_only)
# Many compilations of a whole network take minutes without optimisation.
set_tests_properties(cli_compile cli_effects cli_latencies cli_search PROPERTIES LABELS release_only)
# Python cannot load a module that was built with a sanitizer, and the pages' scripts gain nothing from one.
set_tests_properties(cli_python cli_executors cli_torch cli_tutorial cli_browser cli_browser_sweep cli_plots
                     PROPERTIES LABELS release_only)
# Hundreds of runs, or a whole network under Icarus Verilog.
set_tests_properties(cli_bit_true cli_converter_noise cli_rtl PROPERTIES LABELS release_only)
# Each of these takes minutes under the sanitizers, whose tests have a quarter of an hour in all.
set_tests_properties(cli_advise cli_experts cli_serving cli_formats cli_generate cli_layers cli_lost_writes cli_merit cli_plan cli_positions
                     cli_rewriting cli_run cli_silicon cli_vectors cli_whole_numbers PROPERTIES LABELS release_only)
