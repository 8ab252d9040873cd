"""Builds the extension with CMake and Ninja. Everything else about the package is in pyproject.toml."""

import sys
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

if sys.platform == "win32":
    sys.exit(
        "esib_fast cannot run on Windows: it needs POSIX file locks (fcntl), signals and process limits. "
        "It supports Linux, so install it under WSL 2."
    )


class CMakeBuild(build_ext):
    def build_extension(self, ext: Extension) -> None:
        from build_backend import build  # It is on the path only while pip builds.

        configure = [
            "cmake",
            "--fresh",  # A cached configuration would point into the last build's temporary environment.
            f"-S{Path(__file__).resolve().parent}",
            f"-B{self.build_temp}",
            "-GNinja",
            "-DCMAKE_BUILD_TYPE=Release",
            f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={Path(self.get_ext_fullpath(ext.name)).resolve().parent}",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
        ]
        build(configure, ["cmake", "--build", self.build_temp])


setup(ext_modules=[Extension("esib_fast._native", sources=[])], cmdclass={"build_ext": CMakeBuild})
