#include "tools/report/page.h"

#include <fmt/core.h>

#include "ir/base/text.h"
#include "tools/report/page_parts.h"

namespace pimcc {
namespace {

const char* script_for(const std::string& subject) {
  if (subject == "sweep") return kSweepScript;
  return subject == "comparison" ? kComparisonScript : kProgramScript;
}

}  // namespace

/// Users' text reaches the page only as JSON, without a `<` that could end its element; scripts insert it as text.
std::string html_page(const Json& contents) {
  const std::string json = replaced(contents.dump(), "<", "\\u003c");
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>pimcc report</title>
<style>{}</style>
</head>
<body>
<main><noscript>This report needs JavaScript.</noscript></main>
<script id="data" type="application/json">{}</script>
<script>{}</script>
<script>{}
{}</script>
</body>
</html>
)",
                     kPageStyle, json, kChartLibrary, kCommonScript, script_for(contents.at("subject").as_string()));
}

}  // namespace pimcc
