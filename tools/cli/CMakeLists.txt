find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(pimcc ${sources})
pimcc_target_defaults(pimcc)
target_link_libraries(pimcc PRIVATE pimcc_api CLI11::CLI11)
# CLI11 is slow to optimise. Not -O0: the linker would give its copies of inline functions to the whole program.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
