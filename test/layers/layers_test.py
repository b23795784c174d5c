"""Runs scripts/layers.py on small source trees, with and without a seeded violation."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts/layers.py"
HEADERS = {
    "include/uv.h": "void uv_public(void);",
    "src/base/list.h": "",
    "src/os/fs.h": "void gy_os_call(void);  // Not gy_private.",
    "src/core/handle.h": "",
    "src/fs/fs.h": "",
    "src/unix/core/io.h": "",
    "src/unix/diagnostics/elf_file.h": "",
    "src/win/system/io.h": "",
}


def run_layers(sources: dict[str, str], should_compile: bool = False) -> str:
    """Writes HEADERS and `sources` to a temporary tree, and returns the script's stderr."""
    with tempfile.TemporaryDirectory() as root:
        for name, code in (HEADERS | sources).items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(code)
        command = [sys.executable, str(SCRIPT), "--root", root]
        for name in sources if should_compile else ():
            object_path = Path(root, "build/library.dir", f"{name}.o")
            object_path.parent.mkdir(parents=True, exist_ok=True)
            subprocess.run(["cc", "-c", Path(root, name), "-o", object_path], check=True)
            command.append(str(object_path))
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == (1 if result.stderr else 0), result
    return result.stderr


def make_call_sources(caller: str, callee: str, function: str) -> dict[str, str]:
    """Returns two files, of which `caller` calls `function` in `callee` without any #include."""
    return {
        caller: f"void {function}(void); void run_caller(void) {{ {function}(); }}",
        callee: f"void {function}(void) {{}}",
    }


class SourceTest(unittest.TestCase):
    def test_accepts_valid_directives(self) -> None:
        for file, code in [
            ("src/fs/a.c", '#include "fs/fs.h"\n#include "core/handle.h"\n#include <string.h>'),
            ("src/core/a.h", "#ifndef GY_CORE_A_H\n#if defined(__GNUC__)  // Not _WIN32."),
            ("src/unix/fs/a.c", '#include "fs/fs.h"\n#include "unix/core/io.h"'),
            ("src/unix/system/linux/a.c", '#include "os/fs.h"\n#include <unistd.h>\n#if BSD'),
            ("src/launcher/a.c", '#include "base/list.h"\n#include "unix/diagnostics/elf_file.h"'),
        ]:
            with self.subTest(file=file, code=code):
                self.assertEqual(run_layers({file: code}), "")

    def test_rejects_invalid_directives(self) -> None:
        for file, code, expected in [
            ("src/core/a.c", '#include "fs/fs.h"', "core may not depend on fs"),
            ("src/core/a.c", '#include "../fs/fs.h"', "core may not depend on fs"),
            ("src/win/net/a.c", '#include "fs/fs.h"', "net may not depend on fs"),
            ("src/os/a.h", '#include "core/handle.h"', "os may not depend on core"),
            ("include/uv/a.h", '#include "base/list.h"', "include may not depend on base"),
            ("src/loop/a.c", '# include "unix/core/io.h"', "a platform only through src/os/"),
            ("src/unix/fs/a.c", "#include <win/system/io.h>", "unix may not depend on win"),
            ("src/launcher/a.c", '#include "core/handle.h"', "only base and the ELF reader"),
            ("src/redirect/a.c", '#include "core/handle.h"', "only base and the ELF reader"),
            ("src/unix/fs/a.c", '#include "missing.h"', "not a file of the library"),
            ("src/fs/a.c", "#include <unistd.h>", "the system header unistd.h"),
            ("src/os/a.h", "#ifndef __linux__", "the macro __linux__"),
        ]:
            with self.subTest(file=file, code=code):
                self.assertRegex(run_layers({file: f"\n{code}"}), f"^{file}:2: .*{expected}")

    def test_joins_continuation_lines(self) -> None:
        self.assertIn("_WIN32", run_layers({"src/fs/a.c": "#elif __GNUC__ && \\\n  _WIN32"}))

    def test_rejects_files_outside_subsystems(self) -> None:
        for file in "src/a.c", "src/new/a.c", "src/unix/a.c", "src/unix/linux/a.c":
            with self.subTest(file=file):
                self.assertIn(f"{file}: is not in a subsystem's directory", run_layers({file: ""}))


@unittest.skipUnless(shutil.which("cc") and shutil.which("nm"), "needs cc and nm")
class SymbolTest(unittest.TestCase):
    def test_accepts_valid_calls(self) -> None:
        for caller, callee, function in [
            ("src/fs/a.c", "src/core/b.c", "gy_private"),
            ("src/unix/fs/a.c", "src/fs/b.c", "gy_private"),
            ("src/fs/a.c", "src/unix/fs/b.c", "gy_os_call"),
            ("src/fs/a.c", "src/unix/system/b.c", "uv_public"),
        ]:
            with self.subTest(caller=caller, callee=callee, function=function):
                sources = make_call_sources(caller, callee, function)
                self.assertEqual(run_layers(sources, should_compile=True), "")

    def test_rejects_invalid_calls(self) -> None:
        for caller, callee, function, expected in [
            ("src/core/a.c", "src/loop/b.c", "uv_public", "core may not depend on loop"),
            ("src/system/a.c", "src/unix/fs/b.c", "gy_os_call", "system may not depend on fs"),
            ("src/fs/a.c", "src/unix/fs/b.c", "gy_private", "a platform only through src/os/"),
        ]:
            with self.subTest(caller=caller, callee=callee, function=function):
                sources = make_call_sources(caller, callee, function)
                self.assertEqual(run_layers(sources), "")  # Only the objects reveal the call.
                self.assertRegex(
                    run_layers(sources, should_compile=True),
                    f"^{caller}: uses _?{function} from {callee}, but .*{expected}",
                )


if __name__ == "__main__":
    unittest.main()
