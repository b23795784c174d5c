"""Checks that the repository paths and the test names that the manual mentions exist.

usage: check_references.py [PAGE.md...]    (default: every page)

Inline code and shell blocks are searched for:

- paths that start with a top-level directory, and inline code that is the name of a source file.
  `*` and upper-case placeholders such as NAME match any file name;
- test programs (NAME_test), and a test function or pattern passed as a program's argument;
- suites: the arguments of scripts/test, the names after the word "suite", and the names in a table
  column with the heading "Suite";
- the names in a table column with the heading "Tests", and a name after "the test";
- the scenario argument of the fault injector.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from pages import ROOT, all_pages, blocks_of, prose_of

TOP_DIRECTORIES = (
    ".ci", ".github", "bench", "cmake", "docs", "examples", "include", "scripts", "src", "test",
)  # fmt: skip
# Files that the manual tells the reader to create.
USER_FILES = {"hello.c"}

INLINE_CODE = re.compile(r"`([^`\n]+)`")
PATH = re.compile(rf"(?<![\w./$<-])(?:\./)?((?:{'|'.join(TOP_DIRECTORIES)})/[\w.*/-]*)")
SOURCE_FILE = re.compile(r"\w[\w.*/-]*\.(?:c|h|py|sh|pml|cmake|txt)")
PLACEHOLDER = re.compile(r"(?<![A-Za-z])[A-Z]{3,}(?![A-Za-z]|\.md)")
TEST_PROGRAM = re.compile(r"(?<![\w*])([a-z]\w*_test)\b(?: +['\"]?([a-z*][\w*]*))?")
SUITE_ARGUMENTS = re.compile(r"\bscripts/test((?: +[a-z]\w*)+)")
SUITE_PHRASE = re.compile(r"\b[Ss]uites?\s(?:`\w+`(?:,\s|\sand\s)?)+|`\w+`\ssuite\b")
TEST_PHRASE = re.compile(r"\b(?:[Tt]he\stest|[Tt]est\sfunction)\s`([a-z]\w+)`")
FAULT_SCENARIO = re.compile(r"/faults/faults +\S+ +([a-z]\w*)")
# Matches the registration of a cmocka test, or the definition of a Python test.
TEST_FUNCTION = re.compile(r"\b(?:\w*TEST\w*|cmocka_unit_test\w*)\((\w+)|\bdef (test_\w+)")


@dataclass(frozen=True)
class RepositoryIndex:
    paths: set[str]  # Files and directories, relative to ROOT.
    suites: set[str]
    functions_by_program: dict[str, set[str]]
    fault_scenarios: set[str]

    def has_path(self, pattern: str) -> bool:
        """Tests whether a path matches `pattern`, whose wildcards do not match a slash."""
        return any(
            path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)
            for path in self.paths
        )

    def has_path_suffix(self, pattern: str) -> bool:
        return any(fnmatchcase(f"/{path}", f"*/{pattern}") for path in self.paths)

    def has_test(self, name: str) -> bool:
        """Tests whether `name` is a suite, a test program or a test function."""
        return (
            name in self.suites
            or name in self.functions_by_program
            or any(name in functions for functions in self.functions_by_program.values())
        )


def build_index() -> RepositoryIndex:
    files = [*ROOT.iterdir()]
    for directory in TOP_DIRECTORIES:
        files += (ROOT / directory).rglob("*")
    functions_by_program: dict[str, set[str]] = {}
    for source in (*ROOT.glob("test/**/*_test.c"), *ROOT.glob("test/**/*_test.py")):
        matches = TEST_FUNCTION.finditer(source.read_text("utf-8"))
        functions = functions_by_program.setdefault(source.stem, set())
        functions.update(match[1] or match[2] for match in matches)
    return RepositoryIndex(
        paths={file.relative_to(ROOT).as_posix() for file in files},
        suites={script.stem for script in ROOT.glob("scripts/suites/*.sh")},
        functions_by_program=functions_by_program,
        fault_scenarios={
            name
            for source in ROOT.glob("test/faults/scenarios/*.c")
            for name in re.findall(r'^ +\{"(\w+)",', source.read_text("utf-8"), re.MULTILINE)
        },
    )


def make_path_pattern(path: str) -> str:
    return PLACEHOLDER.sub("*", path.rstrip("./"))


def check_suites(index: RepositoryIndex, names: list[str]) -> Iterator[str]:
    for name in names:
        if name not in index.suites:
            yield f"suite {name} does not exist"


def check_code(index: RepositoryIndex, code: str) -> Iterator[str]:
    """Yields the errors in `code`, which is one inline code span or one line of a shell block."""
    paths = PATH.findall(code)
    for path in paths:
        if not index.has_path(make_path_pattern(path)):
            yield f"path {path} does not exist"
    is_file_name = not paths and SOURCE_FILE.fullmatch(code) and code not in USER_FILES
    if is_file_name and not index.has_path_suffix(make_path_pattern(code)):
        yield f"file {code} does not exist"
    for program, pattern in TEST_PROGRAM.findall(code):
        functions = index.functions_by_program.get(program)
        if functions is None:
            yield f"test program {program} does not exist"
        elif pattern and not any(fnmatchcase(function, pattern) for function in functions):
            yield f"test function {pattern} does not exist in {program}"
    for arguments in SUITE_ARGUMENTS.findall(code):
        yield from check_suites(index, arguments.split())
    for scenario in FAULT_SCENARIO.findall(code):
        if scenario not in index.fault_scenarios:
            yield f"fault scenario {scenario} does not exist"


def check_table_cell(index: RepositoryIndex, heading: str, cell: str) -> Iterator[str]:
    names = re.findall(r"`(\w+)`", cell)
    if heading == "Suite":
        yield from check_suites(index, names)
    elif heading == "Tests":
        # check_code reports the names that end in _test.
        for name in names:
            if not name.endswith("_test") and not index.has_test(name):
                yield f"test {name} does not exist"


def check_prose(index: RepositoryIndex, prose: str) -> Iterator[tuple[int, str]]:
    """Yields (line number, error) for the references in `prose`, which has no fenced blocks."""
    headings: list[str] = []
    for line_number, line in enumerate(prose.split("\n"), 1):
        errors = [error for code in INLINE_CODE.findall(line) for error in check_code(index, code)]
        cells = [cell.strip() for cell in line.split("|")] if line.startswith("|") else []
        if headings and cells:
            for heading, cell in zip(headings, cells, strict=False):
                errors += check_table_cell(index, heading, cell)
        else:
            headings = cells
        yield from ((line_number, error) for error in errors)

    # These phrases can span lines.
    for match in SUITE_PHRASE.finditer(prose):
        for error in check_suites(index, INLINE_CODE.findall(match[0])):
            yield get_line_number(match), error
    for match in TEST_PHRASE.finditer(prose):
        if not index.has_test(match[1]):
            yield get_line_number(match), f"test {match[1]} does not exist"


def get_line_number(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


def check_page(index: RepositoryIndex, page: Path) -> list[tuple[int, str]]:
    """Returns (line number, error) for each invalid reference in `page`, in line order."""
    errors = set(check_prose(index, prose_of(page)))
    for block in blocks_of(page):
        if block.language == "sh":
            for line_number, line in enumerate(block.text.split("\n"), block.line + 1):
                errors.update((line_number, error) for error in check_code(index, line))
    return sorted(errors)


def main() -> None:
    pages = [Path(argument).resolve() for argument in sys.argv[1:]] or all_pages()
    index = build_index()
    errors = [
        f"{page.relative_to(ROOT) if page.is_relative_to(ROOT) else page}:{line_number}: {error}"
        for page in pages
        for line_number, error in check_page(index, page)
    ]
    if errors:
        sys.exit("\n".join(errors))
    print(f"The paths and test names in {len(pages)} pages exist")


if __name__ == "__main__":
    main()
