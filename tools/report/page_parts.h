// The files of tools/report/page, and the plotting library, as the build embeds them.
#pragma once

namespace pimcc {

extern const char* const kChartLibrary;
extern const char* const kPageStyle;
extern const char* const kCommonScript;
extern const char* const kProgramScript;
extern const char* const kComparisonScript;
extern const char* const kSweepScript;
extern const char* const kPlottingScript;  // pimcc/plots.py

}  // namespace pimcc
