#!/usr/bin/env python3
"""Checks that each limit gives a quick refusal, and that below the limits cost grows in step with the input.

Every command is a process of its own, with no daemon and no model. Linux only. Exits 1 on a miss.
"""

import argparse
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import Json, Rootnote, row

MB = 1 << 20
WALL_SECONDS = 120
CPU_SECONDS = 30
MEMORY_BYTES = 2048 * MB
QUICK_SECONDS = 2.0
QUICK_MEGABYTES = 300
# "About 8,000 tokens", at four bytes each.
RESULT_BYTES = 32_000
WORST_RATIO = 15
NEGLIGIBLE_SECONDS = 0.25

# A child's peak RSS starts from its parent's, so a small process stands between this one and the command.
# RLIMIT_AS would count the address space that LMDB maps and never touches.
METER = f"""
import os, resource, signal, sys
if not (pid := os.fork()):
    resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY_BYTES}, {MEMORY_BYTES}))
    resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS}, {CPU_SECONDS + 1}))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.alarm({WALL_SECONDS})
    os.execv(sys.argv[2], sys.argv[2:])
_, status, used = os.wait4(pid, 0)
with open(sys.argv[1], "w") as report:
    print(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss, file=report)
"""


@dataclass
class Outcome:
    code: int
    seconds: float
    megabytes: float
    output: str

    def json(self) -> Json:
        result: Json = json.loads(self.output) if self.code == 0 else {}
        return result

    def is_quick(self) -> bool:
        return self.seconds <= QUICK_SECONDS and self.megabytes <= QUICK_MEGABYTES

    def death(self) -> str:
        return f"ended by {signal.Signals(-self.code).name}" if self.code < 0 else ""

    def failure(self) -> str:
        return self.death() or (f"failed: {cell(self.output)}" if self.code else "")


class Vault:
    def __init__(self, binary: Path, scratch: Path) -> None:
        self.folder, self.report = scratch / "vault", scratch / "usage"
        self.folder.mkdir()
        self.rootnote = Rootnote(binary, self.folder, scratch / "home")
        self.rootnote.environment.update(
            ROOTNOTE_DAEMON="off",
            ROOTNOTE_OFFLINE="1",
            ROOTNOTE_MODEL_DIR=str(scratch / "models"),
            GIT_CONFIG_GLOBAL=os.devnull,
        )

    def write(self, path: str, text: str) -> None:
        (self.folder / path).parent.mkdir(exist_ok=True)
        (self.folder / path).write_text(text)

    def command(self, *arguments: str) -> list[str]:
        return [sys.executable, "-S", "-c", METER, str(self.report), self.rootnote.binary, *arguments]

    def outcome(self, output: bytes) -> Outcome:
        code, seconds, kilobytes = self.report.read_text().split()
        return Outcome(int(code), float(seconds), int(kilobytes) * 1024 / 1e6, output.decode(errors="replace"))

    def run(self, *arguments: str, stdin: bytes = b"") -> Outcome:
        command = self.command("--json", *arguments)
        done = subprocess.run(command, env=self.rootnote.environment, input=stdin, capture_output=True)
        return self.outcome(done.stdout or done.stderr)

    def call(self, tool: str, **arguments: object) -> Outcome:
        return self.run("call", tool, "-", stdin=json.dumps(arguments).encode())

    def serve(self, tool: str, **arguments: object) -> Outcome:
        """One call through MCP. The output is empty unless the server still answers a ping after it."""
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "limits", "version": "1"}}
        messages: list[Json] = [
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}},
            {"id": 3, "method": "ping"},
        ]
        pipe, replies = subprocess.PIPE, []
        environment = self.rootnote.environment
        server = subprocess.Popen(self.command("mcp"), env=environment, stdin=pipe, stdout=pipe, stderr=pipe)
        assert server.stdin and server.stdout
        try:
            for message in messages:
                server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
                server.stdin.flush()
                if "id" in message:
                    replies.append(server.stdout.readline())
        except BrokenPipeError:
            replies = []
        server.communicate()
        return self.outcome(replies[1] if replies and all(replies) else b"")


@contextmanager
def scratch_vault(binary: Path, files: dict[str, str]) -> Iterator[Vault]:
    with tempfile.TemporaryDirectory() as scratch:
        vault = Vault(binary, Path(scratch))
        for path, text in files.items():
            vault.write(path, text)
        harness.commit_all(vault.folder)
        yield vault


def cell(text: str) -> str:
    return " ".join(text[:1000].replace("|", "/").split())[:110]


def each(count: int, pattern: str) -> str:
    return "".join(pattern.replace("@", str(number)) for number in range(count))


def prose(size: int, paragraph_end: str = "\n\n") -> str:
    chance = random.Random(2027)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(5000)]
    text = "".join(" ".join(chance.choices(words, k=60)) + "." + paragraph_end for _ in range(size // 350 + 1))
    return text[:size] + "\n"


def note(body: str, fields: str = "") -> dict[str, str]:
    """`note.md`, with small sections on each side of the body for the writes to aim at."""
    sections = {"First": "opening needle", "Body": body, "Middle": "some words", "Last": "closing words"}
    text = f"---\nstatus: open\n{fields}---\n" + "\n".join(f"# {name}\n\n{it}\n" for name, it in sections.items())
    return {"note.md": text, "other.md": "# Other\n\n[[note]]\n"}


def headings(count: int) -> dict[str, str]:
    return note(each(count, "## Heading @\n\ntext @\n\n"))


def fields(count: int) -> dict[str, str]:
    return note("text", each(count, "field@: some value\n"))


Probe = Callable[[Vault, int], Outcome]


@dataclass
class Limit:
    name: str
    sizes: tuple[int, int]
    probe: Probe
    # What the message must say. Without it, the result must be short and give a cursor.
    words: str | None


def status_with(text: Callable[[int], str]) -> Probe:
    def probe(vault: Vault, size: int) -> Outcome:
        vault.write("large.md", text(size))
        return vault.run("status")

    return probe


def result_of(files: Callable[[int], dict[str, str]], tool: str, **arguments: object) -> Probe:
    def probe(vault: Vault, size: int) -> Outcome:
        for path, text in files(size).items():
            vault.write(path, text)
        vault.run("index", "--no-embed")
        return vault.call(tool, **arguments)

    return probe


def alias_bomb(levels: int) -> str:
    lines = (f"a{level + 1}: &a{level + 1} [{', '.join([f'*a{level}'] * 9)}]\n" for level in range(levels))
    return f"---\na0: &a0 lol\n{''.join(lines)}---\n"


def linked(count: int, links_each: int) -> dict[str, str]:
    """All in one folder, since Git's cost for a file grows with the size of its folder."""
    text = "# Source @\n\n" + "A needle, and see [[note]].\n" * links_each
    return note("text") | {f"sources/source {at}.md": text.replace("@", str(at)) for at in range(count)}


def limits() -> list[Limit]:
    levels, request, many = (201, 100_000), (8 * MB + 1, 100 * MB), (2_000, 10_000)

    def nested(name: str, text: Callable[[int], str], sizes: tuple[int, int] = levels) -> Limit:
        return Limit(name, sizes, status_with(text), "200 levels")

    def large(name: str, sizes: tuple[int, int], text: Callable[[int], str], words: str) -> Limit:
        return Limit(name, sizes, status_with(text), words)

    def sources(count: int) -> dict[str, str]:
        return linked(count, 1)

    return [
        large("note text, bytes", (16 * MB + 2, 120 * MB), lambda n: "a " * (n // 2), "16 MB"),
        large("file, bytes", (128 * MB, 600 * MB), lambda n: f"![](data:image/png;base64,{'A' * n})", "128 MB"),
        large("front matter, bytes", (MB, 10 * MB), lambda n: f"---\nkey: {'a ' * (n // 2)}\n---\n", "1 MB"),
        nested("Markdown quotes, levels", lambda n: ">" * n + " text\n"),
        nested("Markdown lists, levels", lambda n: "".join("  " * at + "- x\n" for at in range(n)), (201, 3_000)),
        nested("Markdown emphasis, levels", lambda n: "*a " * n + "b" + " a*" * n),
        nested("YAML brackets, levels", lambda n: f"---\nkey: {'[' * n}{']' * n}\n---\n"),
        nested("YAML blocks, levels", lambda n: f"---\nkey:\n{'- ' * n}x\n---\n"),
        large("YAML aliases, ninefold levels", (7, 100), alias_bomb, "limit"),
        large(
            "YAML aliases of 500 kB, uses",
            (500, 50_000),
            lambda n: f"---\na: &a {'word ' * 100_000}\nb: [{'*a, ' * n}]\n---\n",
            "limit",
        ),
        Limit("request by `call`, bytes", request, lambda it, n: it.call("append", note="note", text="a" * n), "8 MB"),
        Limit("request by `mcp`, bytes", request, lambda it, n: it.serve("append", note="note", text="a" * n), "8 MB"),
        Limit("query, characters", (8_001, 7 * MB), lambda it, n: it.call("recall", query="a" * n), "8,?000"),
        Limit("result: text, bytes", (33_000, MB), result_of(lambda n: note(prose(n)), "read_note", note="note"), None),
        Limit("result: outline, headings", many, result_of(headings, "read_note", note="note"), None),
        Limit("result: fields", many, result_of(fields, "read_note", note="note"), None),
        Limit("result: list, notes", many, result_of(sources, "list_notes", limit=100_000), None),
        Limit("result: links, notes", many, result_of(sources, "links", note="note", limit=100_000), None),
        Limit("result: hits, notes", many, result_of(sources, "recall", query="needle", limit=100_000), None),
    ]


def check_limit(binary: Path, limit: Limit, size: int) -> bool:
    with scratch_vault(binary, note("text")) as vault:
        outcome = limit.probe(vault, size)
    if limit.words:
        found = re.search(rf'[^"]{{0,200}}{limit.words}[^"\\]*', outcome.output[:RESULT_BYTES])
        warnings = re.findall(r'"message":"([^"]*)', outcome.output[:RESULT_BYTES])
        said, miss = (cell(found[0]), "") if found else (cell("".join(warnings) or outcome.output), "names no limit")
    else:
        length = len(outcome.output.encode())
        said = f"{length:,} bytes"
        miss = "too long" if length > RESULT_BYTES else "" if "cursor" in outcome.json() else "no cursor"
    miss = outcome.death() or miss or ("" if outcome.is_quick() else "not quick")
    row(limit.name, f"{size:,}", f"{outcome.seconds:.2f}", f"{outcome.megabytes:.0f}", said, verdict(miss))
    return not miss


Steps = Iterator[tuple[str, Outcome]]


def every_operation(vault: Vault, _size: int) -> Steps:
    yield "index", vault.run("index", "--no-embed")
    yield "search", vault.call("recall", query="needle text")
    yield "read", (read := vault.call("read_note", note="note"))
    yield "links", vault.call("links", note="note")
    yield "status", vault.run("status")

    def write(tool: str, **arguments: object) -> Outcome:
        # Otherwise a write would be charged for indexing the one before it.
        vault.run("index", "--no-embed")
        return vault.call(tool, **arguments)

    yield "append", write("append", note="note", section="last", text="appended")
    yield "edit", (edit := write("edit", note="note", edits=[{"old": "opening needle", "new": "opening pin"}]))
    yield "set_fields", write("set_fields", note="note", fields={"status": "done"}, add_tags=["added"])
    old = read.json().get("version")
    yield "old version", write("edit", note="note", version=old, edits=[{"section": "middle", "new": "replaced"}])
    text = (vault.folder / "note.md").read_text()
    vault.write("note.md", text.replace("# Body\n", "# Body\n\nThe person's line.\n"))
    yield "beside own edits", write("append", note="note", section="last", text="beside")
    yield "rename", (rename := write("rename_note", note="note", to="renamed.md"))
    yield "history", write("history", note="renamed")
    yield "history of a change", write("history", change=rename.json().get("change"))
    yield "revert the rename", write("revert", change=rename.json().get("change"))
    yield "revert the edit", write("revert", change=edit.json().get("change"))


def indexing(vault: Vault, _size: int) -> Steps:
    yield "index", vault.run("index", "--no-embed")


@dataclass
class Shape:
    name: str
    size: int
    files: Callable[[int], dict[str, str]]
    steps: Callable[[Vault, int], Steps] = every_operation
    may_be_refused: bool = False


def long_list(name: str, files: Callable[[int], dict[str, str]], tool: str, arguments: Callable[[int], Json]) -> Shape:
    """One call with 10,000 items in an argument, for which a limit is as good an answer as linear cost."""

    def steps(vault: Vault, size: int) -> Steps:
        vault.run("index", "--no-embed")
        yield tool, vault.call(tool, **arguments(size))

    return Shape(name, 10_000, files, steps, may_be_refused=True)


def shapes() -> list[Shape]:
    def edits(count: int) -> Json:
        return {"note": "note", "edits": [{"old": f"line {at}.", "new": f"row {at}."} for at in range(count)]}

    def new_fields(count: int) -> Json:
        return {"note": "note", "fields": {f"field{at}": at for at in range(count)}}

    def new_tags(count: int) -> Json:
        return {"note": "note", "add_tags": [f"tag{at}" for at in range(count)]}

    def sections(count: int) -> Json:
        return {"note": "note", "sections": [f"Heading {at}" for at in range(count)]}

    def conditions(count: int) -> Json:
        return {"where": [f"status!=state{at}" for at in range(count)]}

    return [
        Shape("10 MB note", 10_000_000, lambda n: note(prose(n))),
        Shape("10,000 headings", 10_000, headings),
        Shape("10,000 links to one note", 10_000, lambda n: note("text") | {"other.md": each(n, "See [[note]] @.\n")}),
        Shape("5,000 files that link", 5_000, lambda n: linked(n, 2)),
        Shape("10 MB line", 10_000_000, lambda n: note(prose(n, " "))),
        Shape("10,000 equal headings", 10_000, lambda n: note("## Log\n\ntext\n\n" * n)),
        Shape("10,000 fields", 10_000, fields),
        Shape("10 MB list", 10_000_000, lambda n: note("- x\n" * (n // 4)), indexing),
        long_list("10,000 edits in a call", lambda n: note(each(n, "line @.\n\n")), "edit", edits),
        long_list("10,000 fields in a call", lambda _: note("text"), "set_fields", new_fields),
        long_list("10,000 tags in a call", lambda _: note("text"), "set_fields", new_tags),
        long_list("10,000 sections in a call", headings, "read_note", sections),
        long_list("10,000 conditions", lambda _: linked(100, 1), "list_notes", conditions),
    ]


def check_shape(binary: Path, shape: Shape) -> bool:
    is_met = True
    with (
        scratch_vault(binary, shape.files(shape.size // 10)) as tenth,
        scratch_vault(binary, shape.files(shape.size)) as whole,
    ):
        pairs = zip(shape.steps(tenth, shape.size // 10), shape.steps(whole, shape.size), strict=True)
        for (operation, small), (_, large) in pairs:
            time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
            is_slow = time > WORST_RATIO and large.seconds > NEGLIGIBLE_SECONDS
            miss = small.failure() or large.failure() or ("time" if is_slow else "memory" * (memory > WORST_RATIO))
            if shape.may_be_refused and large.code == 1 and "limit" in large.output and large.is_quick():
                operation, miss = f"{operation}, refused at a limit", ""
            seconds = f"{small.seconds:.2f} / {large.seconds:.2f}"
            megabytes = f"{small.megabytes:.0f} / {large.megabytes:.0f}"
            row(shape.name, operation, seconds, f"{time:.1f}", megabytes, f"{memory:.1f}", verdict(miss))
            is_met &= not miss
    return is_met


def verdict(miss: str) -> str:
    return f"MISS: {miss}" if miss else "ok"


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=harness.RELEASE_BINARY)
    parser.add_argument("--table", choices=["limits", "growth"], help="only this table")
    parser.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="only cases with such a name")
    arguments = parser.parse_args()
    binary = arguments.binary.resolve()
    chosen_limits = [it for it in limits() if arguments.table != "growth" and arguments.only.search(it.name)]
    chosen_shapes = [it for it in shapes() if arguments.table != "limits" and arguments.only.search(it.name)]
    if not chosen_limits and not chosen_shapes:
        parser.error("no case has such a name")
    results = []
    print(harness.hardware())
    if chosen_limits:
        header("Limit", "Input", "CPU s", "Peak MB", "Answer", "Verdict")
        results += [check_limit(binary, limit, size) for limit in chosen_limits for size in limit.sizes]
    if chosen_shapes:
        header("Input", "Operation", "CPU s, a tenth / all", "Ratio", "Peak MB, a tenth / all", "Ratio", "Verdict")
        results += [check_shape(binary, shape) for shape in chosen_shapes]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
