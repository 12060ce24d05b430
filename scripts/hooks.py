#!/usr/bin/env python3
"""Sends labelled prompts through `rootnote hook` on a copy of the handbook, counts what is injected, and times it.

Exits 1 on a miss.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
from harness import Json, Rootnote, milliseconds, percentile, row, spread

RULES = 5


def hook(rootnote: Rootnote, event: str, session: str, **fields: str) -> str:
    payload = json.dumps({"hook_event_name": event, "session_id": session, "cwd": str(rootnote.home), **fields})
    command = [rootnote.binary, "hook"]
    output = subprocess.run(command, input=payload, env=rootnote.environment, capture_output=True, text=True).stdout
    return str(json.loads(output)["hookSpecificOutput"]["additionalContext"]) if output else ""


def relevance(rootnote: Rootnote, name: str, prompts: list[Json]) -> bool:
    given = [(it["notes"], rootnote.run("context", it["prompt"])["text"]) for it in prompts]
    answered, unrelated = [it for it in given if it[0]], [it for it in given if not it[0]]
    injected, noise = (sum(bool(text) for _, text in group) for group in (answered, unrelated))
    right = sum(any(f"\n{note} (" in text for note in notes) for notes, text in answered)
    row(f"{name}: prompts that a note answers", f"{injected} of {len(answered)} get context, {right} with that note")
    row(f"{name}: unrelated prompts", f"{noise} of {len(unrelated)} get context")
    return injected >= 0.8 * len(answered) and noise <= 0.05 * len(unrelated)


def speed(rootnote: Rootnote, prompts: list[str]) -> bool:
    """The three take turns, so that each meets the same machine."""
    times: dict[str, list[float]] = {"One-shot `search`": [], "`hook` for a prompt": [], "`hook` at the start": []}
    searches, on_prompt, at_start = times.values()
    for number, prompt in enumerate(3 * prompts):
        session = f"session {number // 20}"
        searches += milliseconds(lambda it: rootnote.run("search", it), [prompt])
        at_start += milliseconds(lambda it: hook(rootnote, "SessionStart", it, source="compact"), [session])
        on_prompt += milliseconds(
            lambda it: hook(rootnote, "UserPromptSubmit", it[0], prompt=it[1]), [(session, prompt)]
        )
    ratios = {name: percentile(it, 0.5) / percentile(searches, 0.5) for name, it in times.items()}
    for name, ratio in ratios.items():
        row(f"{name}, p50 / p95", f"{spread(times[name])}, {ratio:.2f}x")
    return max(ratios.values()) <= 1.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("handbook", type=Path)
    parser.add_argument("--binary", type=Path, default=harness.RELEASE_BINARY)
    arguments = parser.parse_args()
    files = sorted((Path(__file__).parent / "prompts").glob("*.jsonl"))
    halves = {file.stem: [json.loads(line) for line in file.read_text().splitlines()] for file in files}
    row(harness.hardware(), "")
    row("---", "---")
    with tempfile.TemporaryDirectory() as scratch:
        vault = harness.copy_notes(arguments.handbook, harness.notes_in(arguments.handbook), Path(scratch) / "vault")
        rootnote = Rootnote(arguments.binary, vault, Path(scratch) / "home")
        rootnote.run("index", "--require-embeddings")
        passed = [relevance(rootnote, name, prompts) for name, prompts in halves.items()]
        rootnote.run("init", str(vault), "--layout", "agents")
        for number in range(RULES):
            rootnote.run("new", f"Rule {number}", "Ask before you delete anything.", "--type", "rule")
            rootnote.run("new", f"Task {number}", "Move the builds.", "--path", "todo/active/")
        passed.append(speed(rootnote, [it["prompt"] for half in halves.values() for it in half if it["notes"]]))
        rootnote.stop()
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
