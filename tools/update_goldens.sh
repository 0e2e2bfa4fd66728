#!/usr/bin/env bash
# Rewrites tests/golden/*.expected, the pinned times in tests/golden/latencies.json, and the tables in
# docs/operators.md. Read the result with `git diff`.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/build.sh
PIMCC_UPDATE_GOLDENS=1 ctest --test-dir build --output-on-failure --tests-regex '^cli_(golden|latencies)$'
