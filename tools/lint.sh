#!/usr/bin/env bash
# Checks the format and the direction of includes, and lints every source file. clang-tidy reads build/compile_commands.json, so build first.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/install_packages.sh .ci/packages.txt
sources() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

status=0
sources '*.h' '*.cpp' | xargs -0 clang-format --dry-run --Werror || status=1
sources '*.py' '*.pyi' | xargs -0 /usr/bin/python3 -m flake8 || status=1
sources '*.py' '*.pyi' ':!tests' | xargs -0 -r /usr/bin/python3 -m mypy --disallow-untyped-defs --ignore-missing-imports || status=1
/usr/bin/python3 tools/dev/check_includes.py || status=1
/usr/bin/python3 tools/dev/tidy.py build || status=1
exit $status
