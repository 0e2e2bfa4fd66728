# The target `python` leaves the package in build/python. Without its build tools, only that target fails.
find_program(Python_EXECUTABLE python3 HINTS /usr/bin)
find_package(Python 3.9 QUIET COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  find_package(pybind11 2.10 CONFIG QUIET)
endif()
if(NOT pybind11_FOUND OR PIMCC_SANITIZED OR PIMCC_FUZZ)
  add_custom_target(python COMMAND ${CMAKE_COMMAND} -E echo "It needs pybind11-dev and python3-dev, and no sanitizer."
                    COMMAND ${CMAKE_COMMAND} -E false VERBATIM)
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/pimcc)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${sources})
pimcc_target_flags(_core)
pimcc_unite_folders(_core)
pimcc_optimise_lightly(_core)
target_link_libraries(_core PRIVATE pimcc_api)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

add_custom_target(python ALL
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/pimcc ${package}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/examples/tutorial ${package}/tutorial
  COMMAND ${CMAKE_COMMAND} -E make_directory ${package}/bin
  COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:pimcc> ${package}/bin/
  COMMAND ${CMAKE_COMMAND} -E copy_if_different ${PROJECT_SOURCE_DIR}/CREDITS.md ${package}/
  VERBATIM)
add_dependencies(python _core pimcc)
