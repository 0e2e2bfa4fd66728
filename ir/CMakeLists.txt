pimcc_library(ir PUBLIC fmt::fmt PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json ZLIB::ZLIB TBB::tbb ${PIMCC_LIBZIP})

# The first holds what all begin from. The others are listed to the user in this order.
set(presets "")
foreach(name published_parts mesh64 isaac168 mesh256 reference systolic isaac diana hermes64 neurram48 princeton65
             princeton16 metis)
  pimcc_read(text target/presets/${name}.json)
  string(APPEND presets ",\"${name}\": ${text}")
endforeach()
string(SUBSTRING "${presets}" 1 -1 presets)
pimcc_embed(pimcc_ir kPresetFiles "{${presets}}")
pimcc_read(text formats/frozen_presets.json)
pimcc_embed(pimcc_ir kFrozenPresets "${text}")

# Every build looks at the sources again, and compiles one file if they have changed. The linters need the header too.
set(version_header ${CMAKE_CURRENT_BINARY_DIR}/generated/pimcc_version.h)
set(write_version ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DRELEASE=${PROJECT_VERSION} -DOUTPUT=${version_header}
    -P ${PROJECT_SOURCE_DIR}/cmake/version.cmake)
execute_process(COMMAND ${write_version} COMMAND_ERROR_IS_FATAL ANY)
add_custom_target(pimcc_version COMMAND ${write_version} BYPRODUCTS ${version_header} COMMENT "Checking the version" VERBATIM)
add_dependencies(pimcc_ir pimcc_version)
set_source_files_properties(base/version.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

set_source_files_properties(graph/kernels_products.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  set_source_files_properties(base/parallel.cpp PROPERTIES COMPILE_OPTIONS "-fno-sanitize=thread;-O2"
                              COMPILE_DEFINITIONS PIMCC_THREAD_SANITIZER SKIP_PRECOMPILE_HEADERS ON)
endif()
