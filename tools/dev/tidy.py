"""Runs clang-tidy on the translation units of a build's compile_commands.json: tidy.py BUILD [FOLDER...].

A unit is mostly a whole folder, so the standard headers, which take most of the time, are read once for each.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def flags_of(command: str) -> list[str]:
    """Without the compiler, its precompiled headers, and the `-o OBJECT -c SOURCE` that CMake ends with."""
    command = re.sub(r"(-Xclang )?-include(-pch)? (-Xclang )?\S*cmake_pch\S*", "", command)
    return [flag for flag in shlex.split(command)[1:-4] if not flag.startswith("-O")]


def sources_of(unit: Path, build: Path) -> list[Path]:
    """None for a file that the build writes, unless it gathers the project's sources."""
    if not unit.is_relative_to(build):
        return [unit]
    gathered = [Path(name).resolve() for name in re.findall(r'#include "(.*\.cpp)"', unit.read_text())]
    return [source for source in gathered if not source.is_relative_to(build)]


def findings(entry: dict[str, str]) -> str:
    # Compiler warnings are the build's business.
    done = subprocess.run(["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}",
                           "--checks=-bugprone-suspicious-include", f"--header-filter=^{re.escape(str(ROOT))}/",
                           entry["file"], "--", *flags_of(entry["command"]), "-w"], capture_output=True, text=True)
    return "" if done.returncode == 0 else done.stdout or done.stderr or f"clang-tidy crashed on {entry['file']}\n"


def main() -> int:
    build, *wanted = (Path(name).resolve() for name in sys.argv[1:])
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        sources = sources_of(Path(entry["file"]).resolve(), build)
        if any(source.is_relative_to(folder) for source in sources for folder in wanted or [ROOT]):
            units.append((len(sources), entry))
    units.sort(key=lambda unit: -unit[0])
    failed = not units
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for text in pool.map(findings, [entry for _, entry in units]):
            print(text, end="", flush=True)
            failed = failed or bool(text)
    print(f"clang-tidy: {sum(count for count, _ in units)} files in {len(units)} units")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
