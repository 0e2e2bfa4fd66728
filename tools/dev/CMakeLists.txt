# For the developers: one serves tools/benchmark.py, and one fits the mapper's guesses.
foreach(tool time_evaluate fit_estimate)
  add_executable(${tool} ${tool}.cpp)
  pimcc_target_defaults(${tool})
  pimcc_optimise_lightly(${tool})
  target_link_libraries(${tool} PRIVATE pimcc_api)
endforeach()
