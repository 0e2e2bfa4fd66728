find_package(doctest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(pimcc_test_support STATIC ${support_sources})
pimcc_target_flags(pimcc_test_support)
target_link_libraries(pimcc_test_support PUBLIC doctest::doctest pimcc_ir)
target_compile_definitions(pimcc_test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                                                     PIMCC_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Tests spend their time in the libraries; optimising them would only slow the build.
target_compile_options(pimcc_test_support PUBLIC -O0)
pimcc_precompile(pimcc_test_headers -O0)

# The doctest program test_<folder>, from the sources in tests/<folder>. ARGN names the libraries under test.
function(pimcc_suite folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(test_${folder} ${sources})
  pimcc_target_flags(test_${folder})
  pimcc_unite_folders(test_${folder})
  target_precompile_headers(test_${folder} REUSE_FROM pimcc_test_headers)
  target_link_libraries(test_${folder} PRIVATE pimcc_test_support ${ARGN})
  add_test(NAME ${folder} COMMAND test_${folder})
endfunction()

pimcc_suite(ir)
pimcc_suite(frontend pimcc_frontend)
pimcc_suite(passes pimcc_passes pimcc_backend)
pimcc_suite(scheduler pimcc_scheduler)
pimcc_suite(backend pimcc_backend)
pimcc_suite(sim pimcc_sim)
pimcc_suite(end_to_end pimcc_api pimcc_random)

add_subdirectory(cli)
add_subdirectory(random)
add_subdirectory(conformance)
add_subdirectory(fuzz)
