"""Runs clang-tidy on the sources in a build's compile_commands.json: tidy.py BUILD [FILE...].

Most of clang-tidy's time goes into the standard headers, so files with the same flags are checked as one
translation unit where their private names differ. A batch that does not compile is halved.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_FILES = 16
# The name that a line at the outermost level declares.
DECLARATION = re.compile(r"(?m)^(?!namespace|template|TEST_|using namespace)[a-zA-Z][^(={;\n]*?(\w+)(?: ?[(={;]| : )")


@dataclass
class Batch:
    flags: list[str]
    folder: Path
    files: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def flags_of(command: str) -> list[str]:
    """Without the compiler, its precompiled headers, and the `-o OBJECT -c SOURCE` that CMake ends with."""
    command = re.sub(r"(-Xclang )?-include(-pch)? (-Xclang )?\S*cmake_pch\S*", "", command)
    return [flag for flag in shlex.split(command)[1:-4] if not flag.startswith("-O")]


def make_batches(build: Path, wanted: set[Path]) -> list[Batch]:
    batches: list[Batch] = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"]).resolve()
        if file.is_relative_to(build) or (wanted and file not in wanted):
            continue
        flags, folder = flags_of(entry["command"]), Path(entry["directory"])
        names = set(DECLARATION.findall(file.read_text()))
        fitting = (batch for batch in batches if (batch.flags, batch.folder) == (flags, folder)
                   and len(batch.files) < MOST_FILES and not batch.names & names)
        batch = next(fitting, None) or Batch(flags, folder)
        if not batch.files:
            batches.append(batch)
        batch.files.append(file)
        batch.names |= names
    return sorted(batches, key=lambda batch: -len(batch.files))


def findings(files: list[Path], flags: list[str]) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        unit.write("".join(f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n' for file in files))
        unit.flush()
        # Compiler warnings are the build's business; here they would also be about the neighbours in a batch.
        if len(files) > 1 and subprocess.run(["clang++", "-fsyntax-only", unit.name, *flags, "-w"],
                                             capture_output=True).returncode != 0:
            return findings(files[:len(files) // 2], flags) + findings(files[len(files) // 2:], flags)
        done = subprocess.run(["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}",
                               f"--header-filter=^{re.escape(str(ROOT))}/", unit.name, "--", *flags, "-w"],
                              capture_output=True, text=True)
    return "" if done.returncode == 0 else done.stdout or done.stderr or f"clang-tidy crashed on {files}\n"


def main() -> int:
    batches = make_batches(Path(sys.argv[1]).resolve(), {Path(name).resolve() for name in sys.argv[2:]})
    failed = not batches
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for text in pool.map(lambda batch: findings(batch.files, batch.flags), batches):
            print(text, end="", flush=True)
            failed = failed or bool(text)
    print(f"clang-tidy: {sum(len(batch.files) for batch in batches)} files in {len(batches)} batches")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
