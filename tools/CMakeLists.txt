add_subdirectory(api)
add_subdirectory(report)
add_subdirectory(cli)

# For the developers: one serves tools/benchmark.py, and one fits the mapper's guesses.
foreach(tool time_evaluate fit_estimate)
  add_executable(${tool} ${tool}.cpp)
  pimcc_target_defaults(${tool})
  target_link_libraries(${tool} PRIVATE pimcc_api)
endforeach()
