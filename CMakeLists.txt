cmake_minimum_required(VERSION 3.25)
project(pimcc VERSION 0.3.0 LANGUAGES CXX
        DESCRIPTION "Compiler and simulator for processing-in-memory chips")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

option(PIMCC_PORTABLE "Run on any processor of this architecture, instead of vectorising for this one" OFF)
option(PIMCC_WERROR "Treat compiler warnings as errors" OFF)
option(PIMCC_UNITY "Compile each folder as one unit: the first build is quicker, and one after a small edit slower" ON)
option(PIMCC_TESTS "Build the tests" ON)

find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(TBB REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(ZLIB REQUIRED)
# Debian's CMake package for libzip also demands its command-line tools.
find_library(PIMCC_LIBZIP zip REQUIRED)

include(cmake/targets.cmake)

foreach(folder ir frontend scheduler passes backend sim tools)
  add_subdirectory(${folder})
endforeach()
include(cmake/install.cmake)
if(PIMCC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
