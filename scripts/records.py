#!/usr/bin/env python3
"""Times SQL and record writes over generated records, against SQLite on a ready table. Exits 1 past twice its time."""

import argparse
import random
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

import harness
from harness import Mcp, Rootnote, milliseconds, percentile, row, spread, timed

QUERIES = {
    "Filtered": "SELECT path, code, volume FROM sample WHERE status = 'stored' AND volume BETWEEN {0} AND {0} + 1",
    "Filtered and sorted": "SELECT code FROM sample WHERE volume > {0} ORDER BY collected DESC, code LIMIT 20",
    "Grouped": "SELECT status, count(*), max(volume) FROM sample WHERE volume > {0} GROUP BY status",
}
Sample = tuple[str, str, str, float, str, str]


def generate(vault: Path, count: int) -> list[Sample]:
    chance, samples = random.Random(2027), []
    shutil.copytree(harness.PROJECT / "examples" / "lab" / ".rootnote", vault / ".rootnote")
    for number in range(count):
        path, code = f"samples/{number // 1000}/s{number}.md", f"S-{number}"
        volume, status = round(chance.uniform(0, 1000), 2), chance.choice(["stored", "used", "discarded"])
        day = f"20{chance.randint(10, 26)}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
        (vault / path).parent.mkdir(parents=True, exist_ok=True)
        fields = f"type: sample\ncode: {code}\nvolume: {volume}\nstatus: {status}\ncollected: {day}\n"
        (vault / path).write_text(f"---\n{fields}---\n# Sample {number}\n\nFrom shelf {number % 97}.\n")
        samples.append((path, f"Sample {number}", code, volume, status, day))
    harness.commit_all(vault)
    return samples


def compare(agent: Mcp, ready: sqlite3.Connection, name: str, template: str) -> float:
    """The two take turns on each query, and must give the same rows."""
    ours, theirs = [], []
    for query in (template.format(bound) for bound in range(0, 1000, 10)):
        our_time, result = timed(lambda: agent.call("sql", query=query))  # noqa: B023
        their_time, rows = timed(lambda: ready.execute(query).fetchall())  # noqa: B023
        assert sorted(tuple(it.values()) for it in result["rows"]) == sorted(rows), query
        ours.append(1000 * our_time)
        theirs.append(1000 * their_time)
    ratio = percentile(ours, 0.5) / percentile(theirs, 0.5)
    row(name, f"{spread(ours)}; SQLite {spread(theirs)}; {ratio:.2f}x")
    return ratio


def time_the_rest(rootnote: Rootnote, agent: Mcp, samples: list[Sample]) -> None:
    writes, queries = [], []
    for path, *_ in samples[:30]:
        writes += milliseconds(lambda it: agent.call("update_record", note=it, fields={"volume": 0.5}), [path])
        queries += milliseconds(lambda it: agent.call("sql", query=it), [QUERIES["Filtered"].format(0)])
    row("`update_record`", spread(writes))
    row("The filtered query just after it", spread(queries))

    def create(number: int) -> None:
        agent.call("create_record", type="sample", title=f"N {number}", fields={"code": f"N-{number}", "volume": 1})

    row("`create_record`, with a unique field", spread(milliseconds(create, range(30))))
    listings = milliseconds(lambda it: agent.call("list_records", type="sample", sort=it), 10 * ["volume", "-code"])
    row("`list_records`, sorted", spread(listings))
    row("Resident memory of the daemon", f"{harness.megabytes(rootnote.daemon_pid()):.0f} MB")
    row("`export`", f"{timed(lambda: rootnote.run('export', str(rootnote.home / 'export')))[0]:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--binary", type=Path, default=harness.RELEASE_BINARY)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rootnote = Rootnote(arguments.binary, Path(scratch) / "vault", Path(scratch) / "home")
        rootnote.environment |= {"ROOTNOTE_MODEL_DIR": str(Path(scratch) / "no model"), "ROOTNOTE_OFFLINE": "1"}
        samples, ready = generate(rootnote.vault, arguments.records), sqlite3.connect(":memory:")
        ready.execute(
            "CREATE TABLE sample (path TEXT, title TEXT, code TEXT, volume REAL, status TEXT, collected TEXT)"
        )
        ready.executemany("INSERT INTO sample VALUES (?, ?, ?, ?, ?, ?)", samples)
        rootnote.run("index", "--no-embed")
        agent = Mcp([rootnote.binary, "mcp", "--tools", "records"], rootnote.environment)
        row(f"{harness.hardware()}, {len(samples):,} records", f"p50 / p95, against SQLite {sqlite3.sqlite_version}")
        row("---", "---")
        row(
            "The first query, which makes the table",
            f"{timed(lambda: agent.call('sql', query='SELECT 1 FROM sample'))[0]:.1f} s",
        )
        ratios = [compare(agent, ready, name, template) for name, template in QUERIES.items()]
        time_the_rest(rootnote, agent, samples)
        agent.close()
        rootnote.stop()
    sys.exit(max(ratios) > 2)


if __name__ == "__main__":
    main()
