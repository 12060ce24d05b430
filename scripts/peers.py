#!/usr/bin/env python3
"""Installs the peers, runs them and rootnote on copies of one folder with one model, and prints the ratios.

Needs Linux, Git, ripgrep, Node 22, and a python3.12 whose SQLite loads extensions. A peer that would take hours on
the whole folder gets a sample.
"""

import argparse
import math
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import harness
from contenders import BasicMemory, Contender, MarkdownVaultMcp, Ours, Peer, Qmd
from harness import Mcp, milliseconds, percentile, row, timed

QUERIES = 200
STARTS = 5
WRITES = 9
# Agents do not ask back to back, and a core that has just been idle is slower.
PAUSE = 0.005
# The most text that markdown-vault-mcp embeds, and that basic-memory indexes, in a few minutes.
EMBEDDED_BYTES = 4_600_000
BASIC_MEMORY_BYTES = 800_000
BASIC_MEMORY_NOTES = 400

KEYWORD_INDEX = "First keyword index, s"
FULL_INDEX = "First full index, s"
START = "Start to the first keyword answer, ms"
P50, P95 = "Warm hybrid search, p50, ms", "Warm hybrid search, p95, ms"
ONE_SHOT = "One-shot hybrid search against `rg -il`, ms"
WRITE = "A write until it is committed, ms"
MEMORY = "Resident memory with the model, MB"
PROPORTIONAL = "The same with shared pages counted once, MB"
KEYWORD_DISK, DISK = "Keyword index on disk, MB", "Index with vectors on disk, MB"
ROWS = [KEYWORD_INDEX, FULL_INDEX, START, P50, P95, ONE_SHOT, WRITE, MEMORY, PROPORTIONAL, KEYWORD_DISK, DISK]

Figures = dict[str, float]


def wait_until_idle() -> None:
    """Work that a program has left to the background must not slow the next measurement."""

    def busy_ticks() -> int:
        ticks = [int(it) for it in Path("/proc/stat").read_text().split()[1:8]]
        return sum(ticks) - ticks[3] - ticks[4]

    for _ in range(1_200):
        before = busy_ticks()
        time.sleep(0.5)
        if busy_ticks() - before <= 5:
            return


def by_keyword(contender: Contender, notes: list[str], word: str) -> Figures:
    figures = {KEYWORD_INDEX: timed(contender.index)[0]}
    contender.stop()
    figures[KEYWORD_DISK] = harness.disk_megabytes(contender.home)
    starts = []
    for _ in range(STARTS):
        wait_until_idle()
        started = time.perf_counter()
        server = contender.start()
        answer = contender.search(server, word, hybrid=False)
        starts.append(1000 * (time.perf_counter() - started))
        if ".md" not in answer:
            raise RuntimeError(f"{contender.name} does not find {word}: {answer[:300]}")
        server.close()
        contender.stop()
    figures[START] = statistics.median(starts)
    if contender.commits:
        server = contender.start()
        contender.search(server, word, hybrid=False)
        picked = [notes[number * 7919 % len(notes)] for number in range(WRITES)]
        figures[WRITE] = statistics.median(write(contender, server, note) for note in picked)
        server.close()
    return figures


def write(contender: Contender, server: Mcp, note: str) -> float:
    """A peer may reply first and commit later, so the reflog decides."""
    wait_until_idle()
    log = contender.vault / ".git" / "logs" / "HEAD"
    size, started = log.stat().st_size, time.perf_counter()
    contender.append(server, note, "\nOne more line.\n")
    while log.stat().st_size == size:
        if time.perf_counter() - started > 120:
            raise RuntimeError(f"{contender.name} made no commit")
        time.sleep(0.001)
    return 1000 * (time.perf_counter() - started)


def with_model(contender: Contender, queries: list[str]) -> Figures:
    figures = {FULL_INDEX: timed(contender.index)[0]}
    contender.stop()
    figures[DISK] = harness.disk_megabytes(contender.home)
    server = contender.start()
    for query in queries[:5]:
        if ".md" not in (answer := contender.search(server, query, hybrid=True)):
            raise RuntimeError(f"{contender.name} does not find {query}: {answer[:300]}")
    wait_until_idle()
    times = milliseconds(lambda query: contender.search(server, query, hybrid=True), queries[5:], PAUSE)
    figures.update({P50: percentile(times, 0.5), P95: percentile(times, 0.95)})
    processes = contender.processes(server)
    figures[MEMORY] = sum(map(harness.megabytes, processes))
    figures[PROPORTIONAL] = sum(map(harness.proportional_megabytes, processes))
    if isinstance(contender, Ours):
        rootnote = contender.rootnote
        figures[ONE_SHOT] = statistics.median(milliseconds(lambda it: rootnote.run("search", it), queries[:60]))
    server.close()
    return figures


def compare(folder: Path, every: int, peers: Sequence[type[Peer]], embed: bool) -> None:
    notes = harness.notes_in(folder)[::every]
    names = [str(note.relative_to(folder)) for note in notes]
    results: dict[str, Figures] = {}
    with tempfile.TemporaryDirectory() as scratch:
        original = harness.copy_notes(folder, notes, Path(scratch) / "notes")
        queries = harness.sample_queries(original, QUERIES + 5)
        kinds: list[type[Contender]] = [Ours, *peers]
        for kind in kinds:
            for has_model in [False, True] if embed and kind.embeds else [False]:
                place = Path(scratch) / f"{kind.name}-{has_model}"
                contender = kind(Path(shutil.copytree(original, place / "vault")), place / "home", has_model)
                harness.run(["git", "-C", str(contender.vault), "status"])
                os.sync()
                wait_until_idle()
                try:
                    word = max(queries[0].split(), key=len)
                    figures = with_model(contender, queries) if has_model else by_keyword(contender, names, word)
                finally:
                    contender.stop()
                results.setdefault(kind.name, {}).update(figures)
        if embed:
            grepping = milliseconds(lambda query: harness.ripgrep(original, query), queries[:60])
            results["ripgrep"] = {ONE_SHOT: statistics.median(grepping)}

    share = "whole" if every == 1 else f"one note in {every}"
    size = sum(note.stat().st_size for note in notes) / 1e6
    row(f"{folder.name}, {share}: {len(notes):,} notes, {size:.1f} MB", *results, "Best peer / rootnote")
    row(*["---"] * (len(results) + 2))
    for job in (job for job in ROWS if job in results[Ours.name]):
        values = [figures.get(job) for figures in results.values()]
        best = min(value for value in values[1:] if value)
        row(job, *(shown(value) if value else "" for value in values), f"{best / results[Ours.name][job]:.1f}x")
    print(flush=True)


def shown(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--binary", type=Path, default=harness.RELEASE_BINARY)
    parser.add_argument("--whole", action="store_true", help="let markdown-vault-mcp embed all, however long it takes")
    arguments = parser.parse_args()
    Ours.binary = arguments.binary
    peers: list[type[Peer]] = [MarkdownVaultMcp, Qmd, BasicMemory]
    for peer in peers:
        peer.install()
    with tempfile.TemporaryDirectory() as scratch:
        harness.Rootnote(arguments.binary, Path(scratch), Path(scratch)).fetch_model()
    print(f"{harness.hardware()}; {harness.run(['rg', '--version']).splitlines()[0]}\n", flush=True)
    for folder in arguments.folders:
        notes = harness.notes_in(folder)
        size = sum(note.stat().st_size for note in notes)
        smallest = math.ceil(max(size / BASIC_MEMORY_BYTES, len(notes) / BASIC_MEMORY_NOTES))
        embedded = 1 if arguments.whole else math.ceil(size / EMBEDDED_BYTES)
        for every in sorted({1, embedded, smallest}):
            compare(folder, every, peers if every == smallest else peers[:2], embed=every >= embedded)


if __name__ == "__main__":
    main()
