#!/usr/bin/env bash
# Rewrites tests/golden/*.expected, the pinned times in tests/golden/latencies.json, the tables in
# docs/operators.md and the outputs in docs/tutorial.md. Read the result with `git diff`.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/build.sh
PIMCC_UPDATE_GOLDENS=1 ctest --test-dir build --output-on-failure --tests-regex '^cli_(golden|latencies|tutorial)$'
