"""Has CMake build the Python package's module and its `pimcc` command, for any processor of this architecture."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent


class BuildWithCMake(build_ext):
    def build_extension(self, extension: Extension) -> None:
        built = Path(self.build_temp).resolve()
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
        try:
            subprocess.run(["cmake", "-S", str(ROOT), "-B", str(built), "-G", "Ninja", "-DPIMCC_PORTABLE=ON",
                            "-DPIMCC_TESTS=OFF", f"-DPython_EXECUTABLE={sys.executable}"], check=True)
            subprocess.run(["cmake", "--build", str(built), "--target", "python", "--parallel", jobs], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            packages = " ".join((ROOT / "tools/packages.txt").read_text().split())
            sys.exit(f"{error}\nBuilding pimcc needs these Debian packages: {packages}")
        module = Path(self.get_ext_fullpath(extension.name))
        (module.parent / "bin").mkdir(parents=True, exist_ok=True)
        for name in module.name, "bin/pimcc":
            shutil.copy2(built / "python/pimcc" / name, module.parent / name)
        shutil.copytree(built / "python/pimcc/tutorial", module.parent / "tutorial", dirs_exist_ok=True)


setup(version=re.findall(r"project\(pimcc VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0],
      ext_modules=[Extension("pimcc._core", [])], cmdclass={"build_ext": BuildWithCMake},
      options={"build": {"build_base": "build-python"}})
