"""The `pimcc` command, which the package carries."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.environ.setdefault("PIMCC_PYTHON", sys.executable)
    os.execv(Path(__file__).parent / "bin" / "pimcc", ["pimcc", *sys.argv[1:]])


if __name__ == "__main__":
    main()
