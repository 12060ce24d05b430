#!/usr/bin/env python3
"""Times each operation through the command line, MCP over stdio and over HTTP, and each web page, on generated vaults.

The notes are made of the sentences in any folder of Markdown. There is no model; `scale.py` has search by meaning.
"""

import argparse
import http.client
import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import harness
import serve
from harness import Json, Mcp, Rootnote, row, timed

ROUNDS = 5
VIEW = "full"
Call = Callable[[str, Json], Json]
Times = dict[str, dict[str, list[float]]]


def generate(vault: Path, source: Path, count: int) -> list[str]:
    """A tenth are records. Gives some queries."""
    texts = (it.read_text(errors="replace") for it in harness.notes_in(source))
    sentences = sorted({it for text in texts for it in re.findall(r"\b[A-Z][a-z]+(?:,? [a-z]+){7,25}\.", text)})
    if len(sentences) < 1000:
        sys.exit(f"{source} has too little prose to make notes from")
    chance = random.Random(2027)
    shutil.copytree(harness.PROJECT / "examples" / "lab" / ".rootnote" / "schemas", vault / ".rootnote" / "schemas")
    (vault / ".rootnote" / "views").mkdir()
    (vault / ".rootnote" / "views" / f"{VIEW}.toml").write_text('sql = "SELECT path FROM sample WHERE volume > 490"')
    for number in range(count):
        own = f"type: sample\ncode: S{number}\nvolume: {number % 500}\n" if number % 10 == 9 else "type: page\n"
        text = f"---\n{own}tags: [t{number % 50}]\n---\n# Note {number}\n"
        for part in range(3):
            text += f"\n## Part {part}\n\n{' '.join(chance.sample(sentences, 3))} See [[n{chance.randrange(count)}]].\n"
        (vault / str(number // 500)).mkdir(exist_ok=True)
        (vault / str(number // 500) / f"n{number}.md").write_text(text)
    harness.commit_all(vault)
    harness.run(["git", "clone", "-q", "--bare", str(vault), str(vault.with_name("remote"))])
    harness.run(["git", "-C", str(vault), "remote", "add", "origin", str(vault.with_name("remote"))])
    harness.run(["git", "-C", str(vault), "push", "-qu", "origin", "main"])
    return [" ".join(it.split()[1:6]) for it in chance.sample(sentences, 100)]


def each_tool(door: str, call: Call, number: int, query: str, times: Times) -> None:
    """Reads come between writes, as they do in use, so none finds a cache that it would not have."""

    def time(label: str, /, **arguments: object) -> Json:
        seconds, result = timed(lambda: call(label.split()[0], arguments))
        times[label][door].append(1000 * seconds)
        return result

    note, sample = f"n{10 * number}", f"n{10 * number + 9}"
    time("recall", query=query, mode="keyword")
    time("recall with a filter", query=query, mode="keyword", tags=["t7"], where=["type=page"])
    time("read_note", note=note)
    time("list_notes", tags=["t7"])
    time("links", note=note)
    time("links to another note", note=note, to=sample)
    time("stats")
    time("history")
    time("history of a note", note=note)
    time("review")
    time("list_types")
    time("list_records", type="sample", sort="volume")
    time("read_record", note=sample)
    time("record_history", note=sample)
    time("sql", query="SELECT count(*) FROM sample WHERE volume < 7")
    time("run_view", view=VIEW)
    time("fetch", id=time("search", query=query)["results"][0]["id"])
    if door != "HTTP":
        time("code find", action="find", target="Engine")
        time("code callers", action="callers", target="one_line")
        time("repos")
    time("create_note", title=f"New {number}", text=f"{query} {number}")
    change = time("append", note=note, text="One more line.")["change"]
    time("history of a change", change=change)
    time("revert", change=change)
    time("edit", note=note, edits=[{"old": "# Note", "new": "# The note"}])
    time("add_section", note=note, heading="More", text="Text.")
    version = time("move_section", note=note, section="more", after="part-0")["version"]
    version = time("remove_section", note=note, section="more", version=version)["version"]
    time("confirm", note=note, version=version)
    time("set_fields", note=note, fields={"status": "open"})
    time("relate", **{"from": note, "relation": "uses", "to": sample})
    time("rename_note", note=note, to=f"moved {number}")
    time("archive_note", note=f"moved {number}")
    time("create_record", type="sample", title=f"Sample {number}", fields={"code": f"N{number}", "volume": 1})
    time("update_record", note=sample, fields={"volume": 1000})


def over_http(port: int, token: str) -> Call:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    accepted = "application/json, text/event-stream"
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", "Accept": accepted}

    def call(tool: str, arguments: Json) -> Json:
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        connection.request("POST", "/mcp", json.dumps(message).encode(), headers)
        result: Json = json.loads(json.load(connection.getresponse())["result"]["content"][0]["text"])
        assert "refused" not in result, result
        return result

    return call


def sweep(rootnote: Rootnote, queries: list[str]) -> Times:
    times: Times = defaultdict(lambda: defaultdict(list))
    times["The first keyword index"]["CLI"].append(1000 * timed(lambda: rootnote.run("index", "--no-embed"))[0])
    subprocess.check_output(
        [rootnote.binary, "user", "add", "benchmark"], input=serve.PASSPHRASE.encode(), env=rootnote.environment
    )
    token = rootnote.run("user", "token", "benchmark", "--write")["token"]
    rootnote.run("view", "approve", VIEW)
    rootnote.run("code", "add", str(harness.PROJECT / "src"))
    agent = Mcp([rootnote.binary, "mcp", "--tools", "records,research,sync"], rootnote.environment)
    with serve.serving(rootnote) as port:
        doors: dict[str, Call] = {
            "CLI": lambda tool, arguments: rootnote.run("call", tool, json.dumps(arguments)),
            "stdio": lambda tool, arguments: agent.call(tool, **arguments),
            "HTTP": over_http(port, token),
        }
        fetch, number = serve.signed_in(port), 0
        commands = ["graph n1", "knowledge stats", "context", "commit --dry-run", "sync"]
        pages = ["/", "/documents", "/documents/0/n1.md", "/edit/0/n1.md", "/graph/0/n1.md", "/search?q=the+value"]
        for _ in range(ROUNDS):
            for door, call in doors.items():
                each_tool(door, call, number, queries[number], times)
                number += 1
            for command in commands:
                times[command]["CLI"] += harness.milliseconds(lambda it: rootnote.run(*it.split()), [command])
            for page in [*pages, "/knowledge", "/records", "/records/sample?sort=volume", "/record/0/n499.md"]:
                times[page]["HTTP"] += harness.milliseconds(fetch, [page])
        for command in [
            "doctor",
            "dream --dry-run",
            f"export {rootnote.home}/export",
            f"backup {rootnote.home}/backup",
        ]:
            label = command.split(" /")[0]
            times[label]["CLI"] += harness.milliseconds(lambda it: rootnote.run(*it.split()), [command])
        agent.close()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--notes", type=int, nargs="+", default=[500, 100_000], help="at least 500")
    parser.add_argument("--binary", type=Path, default=harness.RELEASE_BINARY)
    arguments = parser.parse_args()
    columns = []
    for count in arguments.notes:
        with tempfile.TemporaryDirectory() as scratch:
            rootnote = Rootnote(arguments.binary, Path(scratch) / "vault", Path(scratch) / "home")
            rootnote.environment |= {"ROOTNOTE_MODEL_DIR": str(Path(scratch) / "no model"), "ROOTNOTE_OFFLINE": "1"}
            columns.append(sweep(rootnote, generate(rootnote.vault, arguments.source, count)))
    doors = ["CLI", "stdio", "HTTP"]
    row(
        f"Median, ms; {harness.hardware()}",
        *(f"{count:,} notes: {door}" for count in arguments.notes for door in doors),
    )
    row(*(1 + 3 * len(columns)) * ["---"])
    for label in columns[0]:
        medians = (statistics.median(it) if (it := times[label][door]) else None for times in columns for door in doors)
        row(f"`{label}`", *("" if it is None else f"{it:,.{int(it < 10)}f}" for it in medians))


if __name__ == "__main__":
    main()
