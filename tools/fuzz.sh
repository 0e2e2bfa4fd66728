#!/usr/bin/env bash
# Runs libFuzzer on the parsers and the pipeline: fuzz.sh [SECONDS_EACH [TARGET...]]. Findings go to build-fuzz/findings.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-600}
targets=("${@:2}")
((${#targets[@]} > 0)) || targets=(ir_text program_code manifest npy npz importer pipeline plan settings)

tools/install_packages.sh .ci/packages.txt
[[ -x build/pimcc ]] || tools/build.sh
cmake --preset fuzz --log-level=WARNING
cmake --build --preset fuzz
/usr/bin/python3 -B tests/fuzz/make_seeds.py build/pimcc build-fuzz/corpus
mkdir -p build-fuzz/findings
# With this much code, the entropic schedule would take most of the time.
for target in "${targets[@]}"; do
  "build-fuzz/fuzz_$target" "build-fuzz/corpus/$target" -max_total_time="$seconds" -max_len=16384 -timeout=60 \
    -rss_limit_mb=4096 -entropic=0 -verbosity=0 -print_funcs=0 \
    -print_final_stats=1 -artifact_prefix="build-fuzz/findings/$target-"
done
