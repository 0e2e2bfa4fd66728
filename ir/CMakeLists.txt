pimcc_library(ir PUBLIC fmt::fmt PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json ZLIB::ZLIB TBB::tbb ${PIMCC_LIBZIP})
set_source_files_properties(support/version.cpp PROPERTIES COMPILE_DEFINITIONS PIMCC_VERSION="${PROJECT_VERSION}")
set_source_files_properties(graph/kernels_products.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  set_source_files_properties(support/parallel.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=thread;-O2"
                              COMPILE_DEFINITIONS PIMCC_THREAD_SANITIZER SKIP_PRECOMPILE_HEADERS ON)
endif()
