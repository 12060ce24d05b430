#!/usr/bin/env python3
"""Holds `code` against ctags and the languages' own tools on unpacked packages, or times it on a large checkout.

Needs universal-ctags and, for a package in that language, `go`, `tsc` or `rust-analyzer`. Exits 1 on a miss.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import harness
import navigation_oracles as oracles
from harness import Json, Rootnote, row

LANGUAGES = {
    "js": "js",
    "mjs": "js",
    "cjs": "js",
    "ts": "ts",
    "tsx": "tsx",
    "go": "go",
    "py": "py",
    "rs": "rs",
    "sql": "sql",
}


def rows(rootnote: Rootnote, action: str, repo: str) -> list[Json]:
    """All rows for the whole checkout."""
    agent, found = rootnote.mcp(), list[Json]()
    cursor: str | None = "0"
    while cursor:
        page = agent.call("code", action=action, target=".", repo=repo, compact=False, cursor=cursor, limit=1000)
        found += next(iter(page.values()))
        cursor = page.get("cursor")
    agent.close()
    return found


def check(rootnote: Rootnote, root: Path, shows_misses: bool) -> bool:
    name = rootnote.run("code", "add", str(root))["checkouts"][0]["name"]
    ranked = rootnote.run("code", "importance", "--repo", name, "--compact=false", "--limit", "1000")["files"]
    language = Counter(LANGUAGES.get(it["path"].rsplit(".", 1)[-1]) for it in ranked).most_common(1)[0][0]
    every = [it["path"] for it in rows(rootnote, "importance", name)]
    files = [it for it in every if LANGUAGES.get(it.rsplit(".", 1)[-1]) == language]
    listed, agent = set(oracles.definitions(root, files)), rootnote.mcp()
    missed = []
    for path, symbol, line in sorted(listed):
        found = agent.call("code", action="find", target=f"{path}#{symbol}", repo=name)["symbols"]
        if not found:
            missed.append(f"{path}:{line} {symbol}")
    agent.close()

    imports = [it for it in rows(rootnote, "imports", name) if it["match"] == "resolved"]
    ours = {(it["path"], it["to"]) for it in imports}
    if language == "go":
        theirs, built = oracles.go_edges(root)
        folders = {it for edge in theirs for it in edge}
        ours = {(str(Path(file).parent), to) for file, to in ours if file in built and to in folders}
    elif language == "rs":
        sample = oracles.rust_edges(root, files)
        theirs = {(f"{file}:{line}", to) for (file, line), to in sample.items() if file != to}
        ours = {(f"{it['path']}:{it['line']}", it["to"]) for it in imports if (it["path"], it["line"]) in sample}
    elif language == "py":
        theirs, ours = oracles.python_edges(root, files), {it for it in ours if it[0] in files}
    else:
        theirs = set() if language == "sql" else oracles.script_edges(root, every)
    share, agreement = 1 - len(missed) / len(listed), len(ours & theirs) / len(ours | theirs) if theirs else 1
    row(
        name,
        language,
        f"{len(listed):,}",
        f"{share:.1%}",
        f"{len(ours & theirs):,}",
        len(theirs - ours),
        len(ours - theirs),
    )
    if shows_misses:
        for kind, cases in [("not found", missed), ("only theirs", theirs - ours), ("only ours", ours - theirs)]:
            for case in random.Random(1).sample(sorted(map(str, cases)), min(8, len(cases))):
                print("   ", kind, case)
    return share >= 0.98 and agreement >= 0.98


def speed(rootnote: Rootnote, root: Path) -> bool:
    """The vault is what the keyword searches run on."""
    rootnote.run("index", "--no-embed")
    name = rootnote.run("code", "add", str(root))["checkouts"][0]["name"]
    paths = "\n".join(str(root / it["path"]) for it in rows(rootnote, "importance", name))
    symbols = [it["name"] for it in rows(rootnote, "outline", name) if it["kind"] in ("function", "method")]
    floor = [str(harness.PROJECT / "target" / "release" / "examples" / "bare_parse")]
    bare, indexed = [], []
    for _ in range(3):
        rootnote.run("code", "remove", name)
        bare.append(
            harness.timed(lambda: subprocess.run(floor, input=paths.encode(), capture_output=True, check=True))[0]
        )
        seconds, added = harness.timed(lambda: rootnote.run("code", "add", str(root))["checkouts"][0])
        indexed.append(seconds)
    row("Checkout", f"{added['files']:,} files, {added['lines']:,} lines, {added['symbols']:,} symbols")
    row("Index / bare parse", f"{min(indexed):.2f} / {min(bare):.2f} s", f"{min(indexed) / min(bare):.2f}")
    counts, agent = Counter(it.lower() for it in symbols), rootnote.mcp()
    names = random.Random(1).sample(sorted({it for it in symbols if counts[it.lower()] <= 100}), 300)
    works = {
        "recall, keyword": (
            lambda it: agent.call("recall", query=it, mode="keyword"),
            harness.sample_queries(rootnote.vault, 300),
        ),
        "find": (lambda it: agent.call("code", action="find", target=it), names),
        "callers": (lambda it: agent.call("code", action="callers", target=it), names),
    }
    medians = []
    for label, (work, inputs) in works.items():
        times = harness.milliseconds(work, inputs)
        medians.append(harness.percentile(times, 0.5))
        row(f"{label}, p50 / p95 / first", harness.spread(times), f"{times[0]:.0f} ms")
    for action in "impact", "cycles", "dead", "complexity", "importance", "coupling":
        targets = names[:20] if action == "impact" else [None] * 3
        times = harness.milliseconds(lambda it, action=action: agent.call("code", action=action, target=it), targets)  # type: ignore[misc]
        row(action, harness.spread(times))
    row("Daemon's memory", f"{harness.megabytes(rootnote.daemon_pid()):.0f} MB")
    agent.close()
    return min(indexed) <= 2 * min(bare) and max(medians[1:]) <= medians[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument(
        "--speed", type=Path, metavar="VAULT", help="time the first folder, against searches of this vault"
    )
    parser.add_argument("--misses", action="store_true", help="show some of what differs")
    parser.add_argument("--binary", type=Path, default=harness.RELEASE_BINARY)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rootnote = Rootnote(arguments.binary, arguments.speed or Path(scratch), Path(scratch, ".home"))
        try:
            if arguments.speed:
                return int(not speed(rootnote, arguments.folders[0].resolve()))
            row("Package", "Language", "ctags lists", "Found", "Edges in both", "Only the tool's", "Only ours")
            return int(not all([check(rootnote, it.resolve(), arguments.misses) for it in arguments.folders]))
        finally:
            rootnote.stop()


if __name__ == "__main__":
    sys.exit(main())
