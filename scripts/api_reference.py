#!/usr/bin/env python3
"""Writes docs/api/ from the comments in include/: one page for each header, and an index.

A header opens with a comment whose first clause is its title. A comment directly above a
declaration describes it. In a struct, a comment that starts with "Private" hides the members
below it, until one that starts with "Read-only", "Public" or "User data"; beside a member, it
applies to that member only.

The comment of a function or a callback type ends with these tags, which may span several lines:

  @param NAME TEXT        One for each parameter, in order. A variadic one is named "...".
  @return TEXT            Required unless the return type is void.
  @retval CODE[, CODE] TEXT   An error and its condition; for a callback, a status that it receives.
  @thread TEXT            The thread rule. Required for a function.

Each page opens with the program docs/samples/PAGE.c, which test/docs/run_samples.py runs.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = ROOT / "include"
OUTPUT = ROOT / "docs" / "api"
SAMPLES = ROOT / "docs" / "samples"
COMMAND = "scripts/api_reference.py"

# Headers that are a section of another header's page, because they need no sample of their own.
MERGED_PAGES = {
    "any.md": "types.md",
    "unix.md": "platform.md",
    "unix_fs.md": "platform.md",
    "version.md": "library.md",
    "win.md": "platform.md",
    "win_fs.md": "platform.md",
}

COMMENT = re.compile(r"/\*.*?\*/", re.S)
PUBLIC_NAME = re.compile(r"(?!UV_EXTERN$)(uv|gyre)_\w+", re.I)
FUNCTION = re.compile(r"^UV_EXTERN\s[^(]*?(\w+)\(", re.M)
FORWARD_TYPEDEF = re.compile(r"^typedef struct (\w+) (\w+);$", re.M)
SIGNATURE = re.compile(r"(?:typedef ([^{(;]*)\(\*\w+\)|([^{(;#]*?)\b\w+)\((.*)\);", re.S)
TAG = re.compile(r"^@(\w+)", re.M)
STATUS_CODES = re.compile(r"((?:[^\s,]+, )*\S+) ?(.*)")
DECLARED_NAME = [
    FUNCTION,
    re.compile(r"^typedef [^{(]*\(\*(\w+)\)", re.M),
    re.compile(r"^(?:typedef [^{;]*|typedef .*\} |\} )\b(\w+);", re.M),
    re.compile(r"^(?:struct|union|enum) (\w+) \{", re.M),
    re.compile(r"^#define (\w+)", re.M),
    re.compile(r"^enum \{(?:\s|/\*.*?\*/)*(\w+)", re.M),
]


class HeaderError(Exception):
    """A header that the reference cannot be made from."""


@dataclass
class Entry:
    name: str
    kind: str  # The section that it belongs in.
    code: str
    text: str


@dataclass
class Topic:
    page: str
    header: str  # The one that programs include.
    title: str
    text: str
    entries: list[Entry]
    path: Path
    sections: list["Topic"] = field(default_factory=list)  # The topics merged into this page.

    def get_page_entries(self) -> list[Entry]:
        return [entry for topic in (self, *self.sections) for entry in topic.entries]

    def get_sample_path(self) -> Path:
        return SAMPLES / Path(self.page).with_suffix(".c")


@dataclass
class Documentation:
    """A comment, split into its description and its tags."""

    description: str
    parameters: list[tuple[str, str]] = field(default_factory=list)
    statuses: list[tuple[str, str]] = field(default_factory=list)
    return_value: str = ""
    thread_rule: str = ""
    unknown_tags: list[str] = field(default_factory=list)


def parse_documentation(text: str) -> Documentation:
    description, *fields = TAG.split(text)
    documentation = Documentation(description.strip())
    for tag, lines in zip(fields[::2], fields[1::2]):
        body = " ".join(lines.split())
        if tag == "param":
            name, _, body = body.partition(" ")
            documentation.parameters.append((name, body))
        elif tag == "retval" and (match := STATUS_CODES.fullmatch(body)):
            documentation.statuses.append((match[1], match[2]))
        elif tag == "return":
            documentation.return_value = body
        elif tag == "thread":
            documentation.thread_rule = body
        else:
            documentation.unknown_tags.append(tag)
    return documentation


def parse_parameter_names(parameter_list: str) -> list[str]:
    # Reduce `void (*name)(int, int)` to `void name`, and `char name[SIZE]` to `char name`.
    declarations = re.sub(r"\(\*(\w+)\)\([^)]*\)", r"\1", parameter_list)
    declarations = re.sub(r"\[[^]]*\]", "", declarations)
    names = [re.split(r"[\s*]+", part.strip())[-1] for part in declarations.split(",")]
    return [] if names == ["void"] else names


def find_entry_errors(entry: Entry) -> Iterator[str]:
    """Yields each defect in the comment of a function or a callback type."""
    signature = SIGNATURE.fullmatch(COMMENT.sub("", entry.code).strip())
    if signature is None:
        return
    documentation = parse_documentation(entry.text)
    declared = parse_parameter_names(signature[3])
    documented = [name for name, _ in documentation.parameters]
    is_void = (signature[1] or signature[2]).strip() == "void"
    if not documentation.description:
        yield "has no description"
    if documented != declared:
        yield f"declares ({', '.join(declared)}), but has @param for ({', '.join(documented)})"
    for name, body in documentation.parameters + documentation.statuses:
        if not body:
            yield f"has no description of {name}"
    if is_void == bool(documentation.return_value):
        yield "returns void, but has @return" if is_void else "has no @return"
    if entry.kind == "Functions" and not documentation.thread_rule:
        yield "has no @thread"
    for tag in documentation.unknown_tags:
        yield f"has the unknown or empty tag @{tag}"


def find_errors(topics: list[Topic], headers: list[Path]) -> Iterator[str]:
    """Yields each documentation error in `headers`, or in all headers if that list is empty."""
    for topic in topics:
        if headers and topic.path not in headers:
            continue
        header = topic.path.relative_to(ROOT)
        for entry in topic.entries:
            yield from (f"{header}: {entry.name} {error}" for error in find_entry_errors(entry))
        sample = topic.get_sample_path()
        if topic.entries and not sample.exists():
            yield f"{header}: the sample {sample.relative_to(ROOT)} does not exist"
    if not headers:
        for sample in sorted({*SAMPLES.glob("*.c")} - {each.get_sample_path() for each in topics}):
            yield f"{sample.relative_to(ROOT)}: no page embeds this sample"


def text_of(comment: str) -> str:
    body = re.sub(r"^/\*+|\*/$", "", comment.strip())
    return re.sub(r"^ *\* ?", "", body, flags=re.M).strip()


def without_frame(source: str) -> str:
    """Drops the include guard, the includes and the C++ linkage block."""
    source = re.sub(r"\A\s*#ifndef (\w+)\n#define \1\n|#endif\s*\Z", "", source)
    source = re.sub(r"#ifdef __cplusplus\n.*?#endif\n", "", source, flags=re.S)
    return re.sub(r"^#include .*\n", "", source, flags=re.M)


def statements(source: str) -> Iterator[tuple[str, str]]:
    """Yields each comment with its code: a declaration, an #if block or a run of #defines."""
    comment, code = "", ""
    lines = source.splitlines()
    for line, following in zip(lines, lines[1:] + [""]):
        if not code and (line.startswith("/*") or not comment.endswith("*/\n") and comment):
            comment += line + "\n"
            continue
        if not code and not line:
            comment = ""
            continue
        code += line + "\n"
        bare = COMMENT.sub("", code).rstrip()
        is_open = (
            "/*" in bare
            or bare.count("{") > bare.count("}")
            or len(re.findall(r"^#if", bare, re.M)) > bare.count("#endif")
        )
        if bare.startswith("#"):
            is_open |= line.endswith("\\") or following.startswith("#define")
        else:
            is_open |= not bare.endswith(";")
        if not is_open:
            yield text_of(comment), code.rstrip()
            comment, code = "", ""


def public_members(struct: str) -> str:
    opening, *members, closing = struct.splitlines()
    kept: list[str] = []
    in_private_part = False
    for line in members:
        code, _, remark = (part.strip(" *") for part in line.partition("/*"))
        is_private = in_private_part
        if remark.startswith(("Private", "Read-only", "Public", "User data")):
            is_private = remark.startswith("Private")
        if not code:
            in_private_part = is_private
        if not is_private and not re.search(r"\breserved\w*(\[.*\])?;", code):
            kept.append(re.sub(r"; +/\*", "; /*", line))
    return "\n".join([opening, *(kept or ["  /* All members are private. */"]), closing])


class Headers:
    """Reads the headers, and writes out the macros that they use to declare things."""

    def __init__(self) -> None:
        self.sources = {path: path.read_text("utf-8") for path in sorted(INCLUDE.rglob("*.h"))}
        everything = "\n".join(self.sources.values())
        self.typedefs: dict[str, str] = dict(FORWARD_TYPEDEF.findall(everything))
        self.macros = {
            name: re.sub(r" *\\\n", "\n", body).strip("\n")
            for name, body in re.findall(r"^#define (\w+)((?:.*\\\n)*.*)", everything, re.M)
        }

    def rows_of_map(self, name: str) -> list[tuple[str, str]]:
        return re.findall(r'X\((\w+), ("[^"]*"|\w+)\)', self.macros[name])

    def apply_map(self, call: re.Match[str]) -> str:
        body = self.macros[call[2]].removeprefix("(constant, name) ")
        return "".join(
            "\n  " + body.replace("##constant", constant).replace("##", "").replace("name", name)
            for constant, name in self.rows_of_map(call[1])
        )

    def expand(self, code: str) -> str:
        if match := re.match(r"#define (\w+_MAP)\(X\)", code):
            rows = [f"  X({first}, {second})" for first, second in self.rows_of_map(match[1])]
            return " \\\n".join([match[0], *rows])
        while match := re.search(r"^  (GY_\w+_FIELDS)$", code, re.M):
            code = code.replace(match[0], self.macros[match[1]])
        code, count = re.subn(r"\s+(\w+_MAP)\((GY_\w+)\)", self.apply_map, code)
        if count > 0:
            code = re.sub(r"([{,]) (?=UV_)", r"\1\n  ", code).replace(" } ", "\n} ")
        return re.sub(r" = GY_\w+(\(.*\))?", "", code)

    def entry_of(self, text: str, code: str) -> Entry | None:
        """Returns None for what is private."""
        names = (name for pattern in DECLARED_NAME for name in pattern.findall(code))
        name = next(filter(PUBLIC_NAME.fullmatch, names), None)
        if name is None or text.startswith("Private") or FORWARD_TYPEDEF.fullmatch(code):
            return None
        if FUNCTION.match(code):
            if not text:
                raise HeaderError(f"{name} has no comment")
            code = code.removeprefix("UV_EXTERN ").replace("\n" + " " * len("UV_EXTERN "), "\n")
            return Entry(name, "Functions", code, text)
        code = self.expand(code)
        if code.startswith("struct") and name in self.typedefs:
            name = self.typedefs[name]
            code = f"typedef {code.removesuffix(';')} {name};"
        if re.match(r"(typedef )?struct\b.*\{$", code, re.M):
            code = public_members(code)
        return Entry(name, "Constants" if name.isupper() else "Types", code, text)

    def topic_of(self, path: Path) -> Topic:
        source = self.sources[path]
        opening = COMMENT.match(source)
        if opening is None:
            raise HeaderError("it must open with a comment that gives its topic")
        pairs = statements(without_frame(source[opening.end() :]))
        entries = [entry for pair in pairs if (entry := self.entry_of(*pair))]
        if missed := set(FUNCTION.findall(source)) - {entry.name for entry in entries}:
            raise HeaderError(f"cannot find the comment of {', '.join(sorted(missed))}")
        text = text_of(opening[0])
        title = re.split(r"[.:](?:\s|$)", text)[0]
        parts = path.relative_to(INCLUDE).with_suffix("").parts
        page = "-".join(parts).removeprefix("uv-") + ".md"
        text = text.removeprefix(title + ".").strip()
        return Topic(MERGED_PAGES.get(page, page), f"{parts[0]}.h", title, text, entries, path)

    def topics(self) -> list[Topic]:
        topics = []
        for path in self.sources:
            try:
                topics.append(self.topic_of(path))
            except HeaderError as error:
                sys.exit(f"{path.relative_to(ROOT)}: {error}")
        return topics


def link_names(text: str, pages: dict[str, str], page: str) -> str:
    def link(match: re.Match[str]) -> str:
        target = pages.get(match[1])
        if target is None:
            return match[0]
        return f"[{match[0]}]({'' if target == page else target}#{match[1].lower()})"

    return re.sub(r"`(\w+)`", link, text)


def join_blocks(title: str, blocks: list[str]) -> str:
    notice = f"<!-- Written by {COMMAND}. Change the comments in include/, and run it again. -->"
    return "\n\n".join(filter(None, [notice, f"# {title}", *blocks])) + "\n"


def format_documentation(entry: Entry) -> str:
    documentation = parse_documentation(entry.text)
    blocks = [documentation.description]
    if documentation.parameters:
        items = [f"- `{name}`: {body}" for name, body in documentation.parameters]
        blocks += ["**Parameters**", "\n".join(items)]
    if documentation.return_value:
        blocks.append(f"**Returns:** {documentation.return_value}")
    if documentation.statuses:
        heading = "Error" if entry.kind == "Functions" else "Status"
        rows = [f"| {heading} | Condition |", "|---|---|"]
        for codes, condition in documentation.statuses:
            cells = [codes.replace(", ", "`, `"), condition.replace("|", "\\|")]
            rows.append(f"| `{cells[0]}` | {cells[1]} |")
        blocks.append("\n".join(rows))
    if documentation.thread_rule:
        blocks.append(f"**Thread:** {documentation.thread_rule}")
    return "\n\n".join(blocks)


def write_topic(topic: Topic, pages: dict[str, str]) -> str:
    blocks = [f"[API reference](README.md) · `#include <{topic.header}>`"]
    blocks.append(link_names(topic.text, pages, topic.page))
    blocks += ["## Example", f"```c\n{topic.get_sample_path().read_text('utf-8')}```"]
    sections = [
        (kind, "", [entry for entry in topic.entries if entry.kind == kind])
        for kind in ("Types", "Constants", "Functions")
    ]
    sections += [(section.title, section.text, section.entries) for section in topic.sections]
    for title, text, entries in sections:
        blocks += [f"## {title}", link_names(text, pages, topic.page)] if entries else []
        for entry in entries:
            blocks += [f"### {entry.name}", f"```c\n{entry.code}\n```"]
            blocks.append(link_names(format_documentation(entry), pages, topic.page))
    return join_blocks(topic.title, blocks)


def merge_topics(topics: list[Topic]) -> list[Topic]:
    """Returns one topic for each page, with those of MERGED_PAGES as its sections."""
    merged = [topic for topic in topics if f"{topic.path.stem}.md" in MERGED_PAGES]
    remaining = [topic for topic in topics if topic not in merged]
    for topic in remaining:
        topic.sections = [section for section in merged if section.page == topic.page]
    return [topic for topic in remaining if topic.get_page_entries()]


def write_index(topics: list[Topic], rules: str) -> str:
    blocks = [rules]
    for header in ("uv.h", "gyre.h"):
        own = [topic for topic in topics if topic.header == header]
        rows = [f"| [{Path(topic.page).stem}]({topic.page}) | {topic.title} |" for topic in own]
        blocks += [f"## {header}", "\n".join(["| Page | About |", "|---|---|", *rows])]
    functions = sorted(
        f"[`{entry.name}`]({topic.page}#{entry.name})"
        for topic in topics
        for entry in topic.get_page_entries()
        if entry.kind == "Functions"
    )
    return join_blocks("API reference", [*blocks, "## All functions", ",\n".join(functions)])


def write_reference(topics: list[Topic]) -> dict[str, str]:
    """Returns the text of each page, by its file's name."""
    pages = {entry.name: topic.page for topic in reversed(topics) for entry in topic.entries}
    rules = next(topic.text for topic in topics if topic.page == "uv.md").split("\n\n", 1)[1]
    topics = merge_topics(topics)
    texts = {topic.page: write_topic(topic, pages) for topic in topics}
    return {**texts, "README.md": write_index(topics, rules)}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog=COMMAND, description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--check", action="store_true", help="only say whether it is up to date")
    parser.add_argument(
        "--errors", nargs="+", type=Path, default=[], metavar="HEADER",
        help="only list the documentation errors of these headers, and write nothing",
    )  # fmt: skip
    arguments = parser.parse_args()
    is_check = arguments.check
    topics = Headers().topics()
    headers = [header.resolve() for header in arguments.errors]
    if unknown := set(headers) - {topic.path for topic in topics}:
        parser.error(f"{min(unknown)} is not a header in {INCLUDE}")
    if errors := list(find_errors(topics, headers)):
        sys.exit("\n".join(errors))
    if headers:
        return
    wanted = write_reference(topics)
    present = {path.name: path.read_text("utf-8") for path in OUTPUT.glob("*.md")}
    stale = sorted(name for name in wanted | present if wanted.get(name) != present.get(name))
    if is_check and stale:
        sys.exit(f"docs/api is out of date ({', '.join(stale)}). Run {COMMAND}")
    OUTPUT.mkdir(exist_ok=True)
    for name in stale:
        if name in wanted:
            (OUTPUT / name).write_bytes(wanted[name].encode())
        else:
            (OUTPUT / name).unlink()


if __name__ == "__main__":
    main()
