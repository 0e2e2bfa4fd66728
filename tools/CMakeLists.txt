add_subdirectory(api)
add_subdirectory(report)
add_subdirectory(cli)

# For tools/benchmark.py.
add_executable(time_evaluate time_evaluate.cpp)
pimcc_target_defaults(time_evaluate)
target_link_libraries(time_evaluate PRIVATE pimcc_api)
