#!/usr/bin/env python3
"""Writes to a copy of every note in a folder, checks that no other byte changed, then reverts and compares.

The notes go into repositories of a few hundred each, in which a commit is quick.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

import harness
from harness import Json, Mcp, Rootnote

NOTES_PER_REPOSITORY = 300
MARK = "roundtrip-mark"


def is_one_insertion(before: bytes, after: bytes) -> bool:
    """Whether `after` is `before` with one run of bytes put in, wherever that is."""
    added = len(after) - len(before)
    differing = (at for at, (old, new) in enumerate(zip(before, after, strict=False)) if old != new)
    start = next(differing, len(before))
    return added > 0 and before[start:] == after[start + added :]


def writes_for(number: int, note: Json) -> list[tuple[str, Json]]:
    """One write that only adds, and for every fourth note one more of another kind."""
    section = note["outline"][number % len(note["outline"])]["id"]
    adding: list[tuple[str, Json]] = [
        ("append", {"section": section, "text": MARK}),
        ("set_fields", {"fields": {MARK: 1}}),
        ("add_section", {"heading": MARK, "text": "x", "after": section}),
        ("archive_note", {}),
    ]
    others: list[tuple[str, Json]] = [
        ("edit", {"edits": [{"section": note["outline"][-1]["id"], "new": MARK}]}),
        ("remove_section", {"section": note["outline"][-1]["id"]}),
        ("move_section", {"section": note["outline"][-1]["id"], "after": "_top"}),
        ("set_fields", {"add_tags": [MARK]}),
        ("rename_note", {"to": f"moved here/{number} (new).md"}),
    ]
    return [adding[number % 4], *([others[number // 4 % 5]] if number // 20 % 4 == number % 4 else [])]


def exercise(agent: Mcp, vault: Path, tally: Counter[str]) -> str | None:
    """Returns the session, if anything was written."""
    session = None
    for number, file in enumerate(harness.notes_in(vault)):
        path = str(file.relative_to(vault))
        try:
            note = agent.call("read_note", note=path)
        except RuntimeError:
            tally["notes that are left out"] += 1
            continue
        tally["notes"] += 1
        version = note["version"]
        for place, (tool, arguments) in enumerate(writes_for(number, note)):
            before = file.read_bytes()
            try:
                written = agent.call(tool, note=path, version=version, **arguments)
            except RuntimeError as refusal:
                tally[f"{tool} refused"] += 1
                print(str(refusal)[str(refusal).find("refused") :][:200], file=sys.stderr)
                continue
            session, version = written["session"], written["version"]
            tally["writes"] += 1
            if place == 0 and "change" in written and not is_one_insertion(before, file.read_bytes()):
                tally["FAULT: other bytes changed"] += 1
                print(f"{tool} changed other bytes of {path}", file=sys.stderr)
    return session


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--binary", type=Path, default=harness.RELEASE_BINARY)
    arguments = parser.parse_args()
    notes = harness.notes_in(arguments.folder)
    tally: Counter[str] = Counter()
    for start in range(0, len(notes), NOTES_PER_REPOSITORY):
        with tempfile.TemporaryDirectory() as scratch:
            vault = Path(scratch) / "vault"
            harness.copy_notes(arguments.folder, notes[start : start + NOTES_PER_REPOSITORY], vault)
            before = {note: note.read_bytes() for note in harness.notes_in(vault)}
            rootnote = Rootnote(arguments.binary, vault, Path(scratch) / "home")
            rootnote.environment.update(ROOTNOTE_OFFLINE="1", ROOTNOTE_MODEL_DIR=scratch, ROOTNOTE_DAEMON="off")
            agent = rootnote.mcp()
            if session := exercise(agent, vault, tally):
                agent.call("revert", session=session)
            agent.close()
            after = {note: note.read_bytes() for note in harness.notes_in(vault)}
            if after != before or harness.run(["git", "-C", str(vault), "status", "--porcelain"]):
                tally["FAULT: not restored"] += 1
    print(f"{arguments.folder.name}: {dict(tally)}")
    sys.exit(any(kind.startswith("FAULT") for kind in tally))


if __name__ == "__main__":
    main()
