"""Projects that ask for libuv get Gyre if one path says so, and otherwise never."""

import unittest

from installs import (
    CMAKE,
    SOURCES,
    InstallTest,
    build_project,
    files_under,
    output_of,
    pkg_config,
    run,
)


class AsLibuvTest(InstallTest):
    def test_pkg_config(self) -> None:
        libdir = self.install.as_libuv / "lib"
        for name, shared in ("libuv", True), ("libuv-static", False):
            self.assertEqual(pkg_config(libdir, "--modversion", name), ["1.53.0"])
            flags = pkg_config(libdir, "--cflags", "--libs", name)
            self.assert_offloads(self.compile(name, SOURCES / "use_loop.c", *flags), shared=shared)

    def test_cmake(self) -> None:
        build = self.scratch / "build"
        option = f"-DCMAKE_PREFIX_PATH={self.install.as_libuv}"
        build_project(SOURCES / "projects/as_libuv", build, option)
        for way in "package", "pkg_config", "plain":
            self.assert_offloads(build / f"{way}_shared", shared=True)
            self.assert_offloads(build / f"{way}_static", shared=False)
        self.assertIn(str(self.install.lib), (build / "library_file").read_text())

    def test_a_program_with_no_run_path_still_asks_for_gyre(self) -> None:
        prefix = self.install.as_libuv
        flags = f"-I{prefix}/include", f"-L{prefix}/lib", "-luv"
        program = self.compile("plain", SOURCES / "use_loop.c", *flags)
        self.assert_offloads(program, shared=True, LD_LIBRARY_PATH=str(self.install.lib))

    def test_the_prefix_itself_offers_no_libuv(self) -> None:
        for path in files_under(self.install.root):
            self.assertTrue("uv" not in str(path) or "gyre" in path.parts, path)
        directory = f"{self.install.lib}/pkgconfig"
        self.assertEqual(run("pkg-config", "libuv", PKG_CONFIG_LIBDIR=directory).status, 1)

        project = self.scratch / "searcher"
        project.mkdir()
        (project / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 4.4)\n"
            "project(searcher NONE)\n"
            "find_package(libuv QUIET)\n"
            "find_library(UV_LIBRARY uv)\n"
            "find_path(UV_INCLUDE_DIR uv.h)\n"
        )
        option = f"-DCMAKE_PREFIX_PATH={self.install.prefix}"
        cache = output_of(CMAKE, "-L", "-S", project, "-B", project / "build", option)
        self.assertIn("UV_LIBRARY:FILEPATH=", cache)
        self.assertNotIn(str(self.install.prefix), cache)


if __name__ == "__main__":
    unittest.main()
