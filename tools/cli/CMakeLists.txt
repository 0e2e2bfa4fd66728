find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(pimcc ${sources})
pimcc_target_defaults(pimcc)
target_link_libraries(pimcc PRIVATE pimcc_api CLI11::CLI11)
pimcc_optimise_lightly(pimcc)
