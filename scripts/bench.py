#!/usr/bin/env python3
"""Times rootnote on a copy of any folder of notes, and prints a Markdown table. Needs Linux, Git and ripgrep."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import harness
from harness import Rootnote, megabytes, milliseconds, percentile, row, spread, timed

QUERIES = 300
COMMITS = 50_000
# Agents do not ask back to back, and a core that has just been idle is slower.
PAUSE = 0.005


def first_index(rootnote: Rootnote) -> None:
    seconds, indexed = timed(lambda: rootnote.run("index", "--no-embed"))
    row("Notes / passages", f"{indexed['notes']:,} / {indexed['passages']:,}")
    row("First keyword index", f"{seconds:.2f} s")
    row("Peak memory of the keyword index", f"{megabytes(rootnote.daemon_pid(), 'VmHWM'):.0f} MB")


def embedding(rootnote: Rootnote, queries: list[str]) -> None:
    """Embeds the vault, but for a stretch in the middle, during which it asks."""
    agent = rootnote.mcp()
    stats = agent.call("stats")
    if stats["passages"] > 20_000:
        while agent.call("stats")["embedded"] < 1_000:
            time.sleep(0.5)
        busy = milliseconds(lambda query: agent.call("recall", query=query), queries, PAUSE)
        row("Hybrid `recall` during bulk embedding, p50 / p95", spread(busy))
    agent.close()
    seconds, indexed = timed(lambda: rootnote.run("index", "--require-embeddings"))
    row("Embedding", f"{indexed['tokens'] / seconds:,.0f} tokens a second, for {seconds:.0f} s")
    row("Peak memory while embedding", f"{megabytes(rootnote.daemon_pid(), 'VmHWM'):.0f} MB")


def answering(rootnote: Rootnote, queries: list[str]) -> None:
    agent = rootnote.mcp()
    if "degraded" in agent.call("recall", query="warm up"):
        raise RuntimeError("search is not running in full")
    for mode in ["hybrid", "keyword"]:
        times = []
        for query in queries:
            time.sleep(PAUSE)
            times.append(1000 * timed(lambda: agent.call("recall", query=query, mode=mode))[0])  # noqa: B023
        row(f"Warm {mode} `recall` through MCP, p50 / p95", spread(times))
    ours = milliseconds(lambda query: rootnote.run("search", query), queries[:60])
    theirs = milliseconds(lambda query: harness.ripgrep(rootnote.vault, query), queries[:60])
    row("One-shot hybrid `rootnote search`, p50 / p95", spread(ours))
    row("`rg -il`, p50 / p95", f"{spread(theirs)}, {percentile(theirs, 0.5) / percentile(ours, 0.5):.1f}x as long")

    notes = harness.notes_in(rootnote.vault)

    def save_and_find(number: int) -> None:
        with notes[number * 7919 % len(notes)].open("a") as note:
            note.write(f"\nsaved{number}x\n")
        if not agent.call("recall", query=f"saved{number}x", mode="keyword")["hits"]:
            raise RuntimeError("a stale answer")

    row("An editor's save until it is found, p50 / p95", spread(milliseconds(save_and_find, range(100), 0.02)))

    time.sleep(6)
    daemon = rootnote.daemon_pid()
    row("Resident memory of the daemon that did all this", f"{megabytes(daemon):.0f} MB")
    row("Resident memory of each `mcp` process", f"{megabytes(agent.process.pid):.1f} MB")
    time.sleep(3)
    before = harness.cpu_seconds(daemon) + harness.cpu_seconds(agent.process.pid)
    time.sleep(10)
    used = harness.cpu_seconds(daemon) + harness.cpu_seconds(agent.process.pid) - before
    row("CPU time of both in 10 idle seconds", f"{1000 * max(used, 0):.1f} ms")
    agent.close()


def writing(rootnote: Rootnote, queries: list[str]) -> None:
    agent = rootnote.mcp()
    notes = [str(note.relative_to(rootnote.vault)) for note in harness.notes_in(rootnote.vault)]

    def write_and_find(number: int) -> None:
        written = agent.call("append", note=notes[number * 104729 % len(notes)], text=f"written{number}x")
        if "committed" in written or not agent.call("recall", query=f"written{number}x", mode="keyword")["hits"]:
            raise RuntimeError(f"not committed, or not found: {written}")

    times = milliseconds(write_and_find, range(100), 0.05)
    row("A write, durable, committed and found, p50 / p95", spread(times))
    texts = [". ".join(queries[at : at + 3]) for at in range(0, len(queries), 3)]
    times = milliseconds(lambda text: agent.call("create_note", title=text[:60], text=text), texts, 0.05)
    row("`create_note`, with its look for duplicates, p50 / p95", spread(times))
    row("`dream`", f"{timed(lambda: rootnote.run('dream'))[0]:.2f} s")
    agent.close()


def history(rootnote: Rootnote, queries: list[str]) -> None:
    """Gives the vault a long past, in which each commit rewrites one note, and the last restores them all."""
    git = ["git", "-C", str(rootnote.vault)]
    notes = [str(note.relative_to(rootnote.vault)) for note in harness.notes_in(rootnote.vault)]
    stream = [f"reset refs/heads/past\nfrom {harness.run([*git, 'rev-parse', 'HEAD'])}"]
    for number in range(COMMITS):
        header = f"commit refs/heads/past\ncommitter benchmark <benchmark@example.org> {1_700_000_000 + number} +0000"
        change = f"M 100644 inline {notes[number * 7919 % len(notes)]}\ndata <<END\nState {number}\nEND"
        stream.append(f"{header}\ndata <<END\nEdit\nEND\n{change}\n")
    subprocess.run([*git, "fast-import", "--quiet"], input="\n".join(stream).encode(), check=True)
    restored = harness.run([*git, "commit-tree", "HEAD^{tree}", "-p", "past", "-m", "Restore"])
    harness.run([*git, "update-ref", "HEAD", restored.strip()])

    agent = rootnote.mcp()
    first = timed(lambda: agent.call("history", note=notes[0]))[0]
    asked = notes[:: max(1, len(notes) // len(queries))]
    times = milliseconds(lambda note: agent.call("history", note=note), asked, PAUSE)
    row(f"One note's `history` among {COMMITS:,} commits, p50 / p95", f"{spread(times)}; the first ever, {first:.1f} s")
    agent.close()


def syncing(binary: Path, scratch: Path) -> None:
    """Needs no notes to speak of: what it times is 50 round trips to remotes on the same disk."""
    vault = scratch / "synced"
    folders = [vault, *(vault / f"team{number}" for number in range(49))]
    for number, folder in enumerate(folders):
        harness.copy_notes(harness.PROJECT, [harness.PROJECT / "README.md"], folder)
        remote = str(scratch / f"remote{number}.git")
        harness.run(["git", "init", "-q", "--bare", remote])
        harness.run(["git", "-C", str(folder), "remote", "add", "origin", remote])
        harness.run(["git", "-C", str(folder), "push", "-qu", "origin", "main"])
    rootnote = Rootnote(binary, vault, scratch / "sync-home")
    loop = ["sh", "-c", 'for it in "$@"; do cd "$it" && git pull -q && git push -q || exit; done', "sh"]
    ours = percentile(milliseconds(lambda _: rootnote.run("sync"), range(7)), 0.5)
    theirs = percentile(milliseconds(lambda _: harness.run([*loop, *map(str, folders)]), range(7)), 0.5)
    row("`sync` of 50 unchanged repositories", f"{ours:.0f} ms; a loop of pull and push, {theirs / ours:.1f}x as long")
    rootnote.stop()


def starting(rootnote: Rootnote, queries: list[str]) -> None:
    for mode in ["keyword", "hybrid"]:
        times = []
        for query in queries[:9]:
            rootnote.stop()
            times.append(timed(lambda: rootnote.run("search", query, "--mode", mode))[0])  # noqa: B023
        row(f"No daemon to the first {mode} answer, median", f"{1000 * percentile(times, 0.5):.0f} ms")
    milliseconds(lambda query: rootnote.run("search", query), queries[:QUERIES])
    time.sleep(6)
    row("Resident memory of a daemon started on that index", f"{megabytes(rootnote.daemon_pid()):.0f} MB")
    row("Index on disk", f"{harness.disk_megabytes(rootnote.home / 'cache' / 'vaults'):.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--binary", type=Path, default=harness.RELEASE_BINARY)
    parser.add_argument("--no-embed", action="store_true", help="only the rows that need no model")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        vault = harness.copy_notes(arguments.folder, harness.notes_in(arguments.folder), Path(scratch) / "vault")
        os.sync()
        rootnote = Rootnote(arguments.binary, vault, Path(scratch) / "home")
        if arguments.no_embed:
            rootnote.environment.update(ROOTNOTE_OFFLINE="1", ROOTNOTE_MODEL_DIR=scratch)
        else:
            rootnote.fetch_model()
        queries = harness.sample_queries(vault, 2 * QUERIES)
        half = len(queries) // 2
        row(f"{arguments.folder.name}; {harness.hardware()}", "Measured")
        row("---", "---")
        try:
            first_index(rootnote)
            if not arguments.no_embed:
                embedding(rootnote, queries[:half])
                answering(rootnote, queries[half:])
                starting(rootnote, queries)
            writing(rootnote, queries)
            history(rootnote, queries[half:])
            syncing(arguments.binary, Path(scratch))
        finally:
            rootnote.stop()


if __name__ == "__main__":
    main()
