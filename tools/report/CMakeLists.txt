pimcc_library(report PUBLIC pimcc_sim pimcc_ir)

# The page's parts are compiled in, so that pimcc needs no other file and the page no network.
find_file(PIMCC_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED
          DOC "Chart.js 3, from Debian's libjs-chart.js")
set(definitions "")
# The constant `name` of page_parts.h, from the files in ARGN.
function(embed name)
  set(text "")
  foreach(file ${ARGN})
    cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/page)
    file(READ ${file} content)
    string(APPEND text "${content}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  set(definitions "${definitions}const char* const pimcc::${name} = R\"pimcc_part(${text})pimcc_part\";\n" PARENT_SCOPE)
endfunction()
embed(kChartLibrary ${PIMCC_CHART_JS})
embed(kPageStyle style.css)
embed(kCommonScript common.js exports.js charts.js tables.js)
embed(kProgramScript layers.js mesh.js timeline.js program.js)
embed(kSweepScript sweep.js)
file(CONFIGURE OUTPUT page_parts.cpp CONTENT "#include \"tools/report/page_parts.h\"\n@definitions@" @ONLY)
target_sources(pimcc_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page_parts.cpp)
