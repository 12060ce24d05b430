#!/usr/bin/env python3
"""Loads `rootnote serve` with 50 clients on a copy of a folder, against the bare engine, and times the pages.

Needs `cargo build --release --example throughput --bin rootnote`. Exits 1 on an error, or below 80% for hybrid search.
"""

import argparse
import json
import re
import selectors
import socket
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import harness
from harness import Rootnote, milliseconds, row, spread

CLIENTS = 50
ROUNDS = 3
PASSPHRASE = "four quite random words"


@contextmanager
def serving(rootnote: Rootnote) -> Iterator[int]:
    command = [rootnote.binary, "--json", "serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, env=rootnote.environment, stdout=subprocess.PIPE) as server:
        assert server.stdout
        try:
            yield int(json.loads(server.stdout.readline())["listen"].rpartition(":")[2])
        finally:
            server.terminate()
    rootnote.stop()


def message(token: str, query: str, mode: str) -> bytes:
    call = {"name": "recall", "arguments": {"query": query, "mode": mode}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    head = (
        f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\n"
        f"Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: 2025-06-18\r\n"
    )
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def load(port: int, messages: list[bytes]) -> tuple[float, int, list[float]]:
    """Calls a second, errors, and each call's time. Bare sockets, since the clients share the server's cores."""
    selector, waiting, times, errors = selectors.DefaultSelector(), list(messages), [], 0
    pending: dict[socket.socket, tuple[float, bytearray]] = {}

    def send(client: socket.socket) -> None:
        pending[client] = (time.perf_counter(), bytearray())
        client.sendall(waiting.pop())

    clients = [socket.create_connection(("127.0.0.1", port)) for _ in range(CLIENTS)]
    started = time.perf_counter()
    for client in clients:
        selector.register(client, selectors.EVENT_READ, client)
        send(client)
    while pending:
        for key, _ in selector.select():
            sent, reply = pending[key.data]
            reply += key.data.recv(1 << 16) or sys.exit("the server closed a connection")
            head = re.match(rb"(?s).*?content-length: (\d+).*?\r\n\r\n", reply)
            if head and len(reply) >= head.end() + int(head[1]):
                times.append(1000 * (time.perf_counter() - sent))
                errors += not reply.startswith(b"HTTP/1.1 200") or b'"text":"{\\"hits\\"' not in reply
                del pending[key.data]
                if waiting:
                    send(key.data)
    rate = len(messages) / (time.perf_counter() - started)
    for client in clients:
        client.close()
    return rate, errors, times


def compare(rootnote: Rootnote, token: str, queries: list[str], mode: str) -> tuple[float, int]:
    """The two take turns, and the best round of each counts."""
    direct, served = [], []
    command = [str(Path(rootnote.binary).parent / "examples" / "throughput"), str(rootnote.vault), mode, str(CLIENTS)]
    messages = [message(token, query, mode) for query in queries]
    for _ in range(ROUNDS):
        direct.append(
            float(subprocess.check_output(command, input="\n".join(queries).encode(), env=rootnote.environment))
        )
        with serving(rootnote) as port:
            load(port, messages[: 2 * CLIENTS])
            served.append(load(port, messages))
    (rate, _, times), errors = max(served), sum(it[1] for it in served)
    row(f"`recall`, {mode}", f"{max(direct):.0f}", f"{rate:.0f}", f"{rate / max(direct):.0%}", spread(times), errors)
    return rate / max(direct), errors


def signed_in(port: int) -> Callable[[str], str]:
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(), urllib.request.ProxyHandler({}))

    def fetch(path: str, form: bytes | None = None) -> str:
        return str(browser.open(f"http://127.0.0.1:{port}{path}", form).read().decode())

    csrf = re.findall(r'name="csrf" value="(.*?)"', fetch("/sign-in"))[0]
    form = urllib.parse.urlencode({"csrf": csrf, "name": "benchmark", "passphrase": PASSPHRASE})
    assert "<h1>Activity" in fetch("/sign-in", form.encode())
    return fetch


def time_pages(rootnote: Rootnote, queries: list[str]) -> None:
    notes = [urllib.parse.quote(str(it.relative_to(rootnote.vault))) for it in harness.notes_in(rootnote.vault)]
    notes = notes[:: max(1, len(notes) // 40)]
    for note in notes[:20]:
        rootnote.run("append", "/" + urllib.parse.unquote(note), "A line for the activity page.")
    pages = {
        "/": 20 * ["/"],
        "/documents": 20 * ["/documents"],
        "/search": ["/search?q=" + urllib.parse.quote(it) for it in queries[:40]],
        **{f"/{part}/PATH": [f"/{part}/{it}" for it in notes] for part in ("documents", "edit", "graph")},
        "/knowledge": 20 * ["/knowledge"],
    }
    with serving(rootnote) as port:
        fetch = signed_in(port)
        for name, paths in pages.items():
            row(f"`{name}`", spread(milliseconds(fetch, paths)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--binary", type=Path, default=harness.RELEASE_BINARY)
    parser.add_argument("--keep", type=Path, help="a folder for the copy and its index, to use them again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = arguments.keep or Path(temporary)
        rootnote = Rootnote(arguments.binary, scratch / "vault", scratch / "home")
        if not rootnote.vault.exists():
            harness.copy_notes(arguments.folder, harness.notes_in(arguments.folder), rootnote.vault)
            add = [rootnote.binary, "user", "add", "benchmark"]
            subprocess.check_output(add, input=PASSPHRASE.encode(), env=rootnote.environment)
        rootnote.run("index", "--require-embeddings")
        rootnote.stop()
        token, queries = (
            rootnote.run("user", "token", "benchmark")["token"],
            harness.sample_queries(rootnote.vault, 2000),
        )
        row(harness.hardware(), "Engine, calls a second", "Over HTTP", "Share", "p50 / p95", "Errors")
        row(*6 * ["---"])
        (share, errors), (_, more_errors) = (compare(rootnote, token, queries, it) for it in ("hybrid", "keyword"))
        time_pages(rootnote, queries)
    sys.exit(share < 0.8 or errors + more_errors > 0)


if __name__ == "__main__":
    main()
