#!/usr/bin/env python3
"""Runs chat, an approved write, distillation and upkeep on the example vault, against a real llama.cpp server.

Exits 1 if any step fails. What the model says is printed, and is not judged.
"""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import harness
from harness import Json, Rootnote, timed

CONTEXT = 8192


def wait_for(server: subprocess.Popen[bytes], url: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while server.poll() is None:
        try:
            direct.open(f"{url}/health").close()
        except OSError:
            time.sleep(0.5)
        else:
            return
    sys.exit("the server has exited")


def step(rootnote: Rootnote, *arguments: str) -> Json:
    seconds, result = timed(lambda: rootnote.run(*arguments))
    print(f"$ rootnote {' '.join(arguments)}  ({seconds:.1f} s)\n{result}\n", flush=True)
    return result


def approved_write(rootnote: Rootnote) -> bool | None:
    """None if the model makes no valid call, as a small one may not."""
    wish = 'Call the tool append with exactly {"note": "Backups", "text": "The next drill is on Monday."}'
    paused = step(rootnote, "chat", wish)
    if "proposal" not in paused:
        return None
    was_held = not rootnote.run("history", "--session", paused["conversation"])["changes"]
    written = step(rootnote, "review", paused["proposal"]["id"], "accept")
    step(rootnote, "chat", "--conversation", paused["conversation"])
    return bool(was_held and written["session"] == paused["conversation"])


def use(rootnote: Rootnote) -> dict[str, bool | None]:
    answered = step(rootnote, "chat", "How long does it take to restore the database?")
    checks: dict[str, bool | None] = {}
    checks["An answer, with the note shown"] = bool(answered["answer"]) and "ops/Backups.md" in answered["sources"]
    checks["Its note"] = (rootnote.vault / answered["note"]).exists()
    checks["A write that waits for approval"] = approved_write(rootnote)
    card = (rootnote.vault / step(rootnote, "knowledge", "distill", "Backups")["path"]).read_text()
    print(card)
    checks["A card that points to its source"] = "[[Backups]]" in card
    for _ in range(3):
        rootnote.run("search", "sourdough starter and database backups")
    answers = step(rootnote, "knowledge", "upkeep")["answers"]
    checks["Upkeep"] = bool(answers) and not any(it["outcome"].startswith("left") for it in answers)
    calls = rootnote.run("knowledge", "calls", "--limit", "100")["calls"]
    checks[f"Token counts for all {len(calls)} calls"] = all(it["reply"]["prompt_tokens"] for it in calls)
    print("Prompt tokens:", [it["reply"]["prompt_tokens"] for it in reversed(calls)])
    return checks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gguf", type=Path, help="a small instruction model")
    parser.add_argument("--template", type=Path, help="such as tools.jinja, if the model's own has no tools")
    parser.add_argument("--server", default="llama-server")
    parser.add_argument("--binary", type=Path, default=harness.RELEASE_BINARY)
    arguments = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--jinja", "--port", str(port), "--ctx-size", str(CONTEXT), "--parallel", "1", "--temp", "0.2"]
    options += ["--chat-template-file", str(arguments.template)] if arguments.template else []
    # A small model can go on until its context is full.
    command = [arguments.server, "--model", str(arguments.gguf), "--predict", "300", *options]
    quiet = subprocess.DEVNULL
    with tempfile.TemporaryDirectory() as scratch, subprocess.Popen(command, stdout=quiet, stderr=quiet) as server:
        example, url = harness.PROJECT / "examples" / "vault", f"http://127.0.0.1:{port}"
        vault = harness.copy_notes(example, harness.notes_in(example), Path(scratch) / "vault")
        rootnote = Rootnote(arguments.binary, vault, Path(scratch) / "home")
        rootnote.home.mkdir()
        settings = f'url = "{url}/v1"\nmodel = "{arguments.gguf.stem}"\ncontext_tokens = {CONTEXT}\ndaily_calls = 2\n'
        (rootnote.home / "config.toml").write_text(f"[assistant]\n{settings}")
        try:
            wait_for(server, url)
            checks = use(rootnote)
        finally:
            server.terminate()
            rootnote.stop()
    for name, has_passed in checks.items():
        harness.row(name, {True: "passed", False: "FAILED", None: "not reached"}[has_passed])
    sys.exit(False in checks.values())


if __name__ == "__main__":
    main()
