"""What `cmake --install` gives a user."""

import os
import re
import unittest
from pathlib import Path

from installs import (
    CHECKOUT,
    SONAME,
    SOURCES,
    VERSION,
    InstallTest,
    dynamic_entries,
    files_under,
    output_of,
    pkg_config,
    run,
)


def defined_names(*arguments: str) -> set[str]:
    lines = output_of("nm", "--defined-only", "--extern-only", *arguments).splitlines()
    return {fields[2] for fields in map(str.split, lines) if len(fields) == 3}


class InstalledTreeTest(InstallTest):
    def shared_libraries(self) -> list[Path]:
        return [self.install.lib / "libgyre.so", self.install.drop_in]

    def test_exactly_these_files_are_installed(self) -> None:
        install = self.install
        expected = {install.gyre_run, install.man_page, install.data / "doc/gyre/copyright"}
        for directory, names in {
            install.lib: f"libgyre.a libgyre.so {SONAME} libgyre.so.{VERSION} pkgconfig/gyre.pc",
            install.lib / "cmake/gyre": "gyre-config.cmake gyre-config-version.cmake",
            install.lib / "gyre": "libuv.so.1 libuv-gyre.so libgyre-redirect.so libuv/include",
            install.as_libuv / "lib": f"libuv.so libuv.a libuv_a.a {SONAME}",
            install.as_libuv / "lib/pkgconfig": "libuv.pc libuv-static.pc",
            install.as_libuv / "lib/cmake/libuv": "libuv-config.cmake libuv-config-version.cmake",
        }.items():
            expected.update(directory / name for name in names.split())
        expected.update(install.lib.glob("cmake/gyre/gyre-targets*.cmake"))  # One per build type.
        for header in (CHECKOUT / "include").rglob("*.h"):
            expected.add(install.include / "gyre" / header.relative_to(CHECKOUT / "include"))
        self.assertEqual({install.root / path for path in files_under(install.root)}, expected)

    def test_nothing_leads_back_to_where_it_was_built_or_put(self) -> None:
        for path in self.install.root.rglob("*"):
            self.assertIn(self.install.root, path.resolve(strict=True).parents)
            if path.suffix in (".pc", ".cmake"):
                for place in CHECKOUT, os.environ["LIBDIR"], os.environ["INCLUDEDIR"]:
                    self.assertNotIn(str(place), path.read_text())

    def test_sonames(self) -> None:
        names = [dynamic_entries(library, "SONAME") for library in self.shared_libraries()]
        self.assertEqual(names, [[SONAME], ["libuv.so.1"]])

    def test_only_libc_is_needed(self) -> None:
        for file in *self.shared_libraries(), self.install.redirect_library, self.install.gyre_run:
            for needed in dynamic_entries(file, "NEEDED"):
                self.assertRegex(needed, r"^(libc|libdl|libpthread|ld)[-.]")
            self.assertEqual(dynamic_entries(file, "R(?:UN)?PATH"), [])

    def test_the_exports_are_the_declared_functions(self) -> None:
        text = "".join(header.read_text() for header in self.install.include.rglob("*.h"))
        declared = set(re.findall(r"^UV_EXTERN [^;(]*?\b((?:uv|gyre)_\w+)\(", text, re.MULTILINE))
        self.assertLess({"uv_run", "gyre_version_string"}, declared)
        for library in self.shared_libraries():
            self.assertEqual(defined_names("--dynamic", str(library)), declared)

    def test_the_static_library_keeps_to_its_prefixes(self) -> None:
        names = defined_names(str(self.install.lib / "libgyre.a"))
        self.assertIn("uv_run", names)
        self.assertEqual([name for name in names if not re.match("uv_|gyre_|gy_|__", name)], [])

    def test_a_program_builds_with_the_shared_library(self) -> None:
        self.assertEqual(pkg_config(self.install.lib, "--modversion", "gyre"), [VERSION])
        flags = pkg_config(self.install.lib, "--cflags", "--libs", "gyre")
        program = self.compile("shared", SOURCES / "use_loop.c", "-Wall", "-Wextra", *flags)
        self.assert_offloads(program, shared=True, LD_LIBRARY_PATH=str(self.install.lib))

    def test_a_program_builds_with_the_static_library(self) -> None:
        flags = pkg_config(self.install.lib, "--cflags", "--libs", "--static", "gyre")
        program = self.scratch / "all_static"
        # glibc warns about its own look-ups in any program that is all static.
        result = run(os.environ["CC"], "-static", "-o", program, SOURCES / "use_loop.c", *flags)
        self.assertEqual(result.status, 0, result.errors)
        self.assert_offloads(program, shared=False)

        flags[flags.index("-lgyre")] = "-l:libgyre.a"
        self.assert_offloads(self.compile("static", SOURCES / "use_loop.c", *flags), shared=False)

    def test_loading_starts_no_thread_and_opens_nothing(self) -> None:
        program = self.compile("load_only", SOURCES / "load_only.c", "-ldl")
        for library in self.shared_libraries():
            self.assertEqual(output_of(program, library), "0 threads, 0 descriptors\n")


if __name__ == "__main__":
    unittest.main()
