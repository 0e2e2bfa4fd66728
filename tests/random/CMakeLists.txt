add_library(pimcc_random STATIC figure_checks.cpp plan_checks.cpp properties.cpp random_case.cpp random_graph.cpp
                                recurrence.cpp shrink.cpp)
pimcc_target_defaults(pimcc_random)
target_link_libraries(pimcc_random PUBLIC pimcc_api pimcc_report)

add_executable(random_cases main.cpp)
pimcc_target_defaults(random_cases)
target_link_libraries(random_cases PRIVATE pimcc_random)
# A sanitized build is some twenty times slower.
add_test(NAME random_cases COMMAND random_cases --cases $<IF:$<BOOL:${PIMCC_SANITIZED}>,15,300>)
