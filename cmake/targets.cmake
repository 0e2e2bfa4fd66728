# Settings that every target of the project shares.
function(pimcc_target_flags target)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  # The libraries also go into the Python module. Hidden symbols keep their calls as direct as a program's.
  target_compile_options(${target} PRIVATE -fPIC -fvisibility=hidden)
  # GCC takes a source file that is part of a larger unit for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  if(PIMCC_WERROR)
    # GCC 12 sees overlapping copies in ordinary string concatenation.
    target_compile_options(${target} PRIVATE -Werror $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
  endif()
endfunction()

# Parsing these headers would be a third of the build's time. ARGN are the options of those who will use them.
function(pimcc_precompile target)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  add_library(${target} OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
  pimcc_target_flags(${target})
  target_compile_options(${target} PRIVATE ${ARGN})
  target_link_libraries(${target} PRIVATE fmt::fmt)
  target_precompile_headers(${target} PRIVATE <algorithm> <cmath> <filesystem> <fmt/format.h> <functional> <map> <memory>
                            <numeric> <optional> <set> <span> <string> <unordered_map> <variant> <vector>)
endfunction()
pimcc_precompile(pimcc_headers)

# Each folder of the target becomes one translation unit, so that the headers' templates are compiled once for it. Private
# names must therefore differ within a folder. CMake leaves out a file that has options of its own.
function(pimcc_unite_folders target)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE path)
    cmake_path(GET path PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${PIMCC_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

function(pimcc_target_defaults target)
  pimcc_target_flags(${target})
  target_precompile_headers(${target} REUSE_FROM pimcc_headers)
  pimcc_unite_folders(${target})
endfunction()

# For a target that only sets work up, which then builds a third sooner. Not -O0: the linker would give its copies of inline
# functions to the whole program.
function(pimcc_optimise_lightly target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# For a target whose folders are small, and include the same headers.
function(pimcc_unite_all target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE BATCH UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# The files of ARGN, one after the other. A change to one configures the build again.
function(pimcc_read variable)
  set(text "")
  foreach(file ${ARGN})
    file(READ ${file} content)
    string(APPEND text "${content}")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

# Builds the text into the target, as the constant pimcc::<name>, so that pimcc needs no other file.
function(pimcc_embed target name text)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.cpp)
  file(CONFIGURE OUTPUT ${file} CONTENT
       "namespace pimcc {\nextern const char* const @name@ = R\"embedded(@text@)embedded\";\n}\n" @ONLY)
  target_sources(${target} PRIVATE ${file})
  set_source_files_properties(${file} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endfunction()

# The library pimcc_<name>, from every source file below the current folder. ARGN goes to target_link_libraries.
function(pimcc_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(pimcc_${name} STATIC ${sources})
  pimcc_target_defaults(pimcc_${name})
  # Users of the installed libraries need not have the header-only ones.
  list(TRANSFORM ARGN REPLACE "^(Eigen3|nlohmann_json)::.*" "$<BUILD_INTERFACE:\\0>")
  target_link_libraries(pimcc_${name} ${ARGN})
endfunction()
