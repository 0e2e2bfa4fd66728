pimcc_library(report PUBLIC pimcc_studies)
pimcc_optimise_lightly(pimcc_report)

# The page's parts are compiled in, so that it needs no network.
find_file(PIMCC_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED
          DOC "Chart.js 3, from Debian's libjs-chart.js")
# The constant `name` of page_parts.h, from the files in ARGN.
function(embed name)
  pimcc_read(text ${ARGN})
  pimcc_embed(pimcc_report ${name} "${text}")
endfunction()
embed(kChartLibrary ${PIMCC_CHART_JS})
embed(kPageStyle page/style.css)
embed(kCommonScript page/common.js page/exports.js page/charts.js page/tables.js page/answer.js)
embed(kProgramScript page/layers.js page/mesh.js page/timeline.js page/groups.js page/program.js)
embed(kComparisonScript page/comparison.js)
embed(kSweepScript page/sweep_rows.js page/pareto.js page/sweep.js)
embed(kPlottingScript ../python/pimcc/plots.py)
