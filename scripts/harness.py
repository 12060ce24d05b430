"""What the benchmark scripts share: a scratch copy of a vault, a bare MCP client, and readings from /proc."""

import json
import os
import random
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Json = dict[str, Any]

PROJECT = Path(__file__).resolve().parent.parent
RELEASE_BINARY = PROJECT / "target" / "release" / "rootnote"
MODELS = Path(os.environ.get("ROOTNOTE_MODEL_DIR") or PROJECT / "target" / "tmp" / "models")


class Mcp:
    """A stdio client with no overhead of its own to speak of, so that a timing is the server's."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self.last_id = 0
        client = {"name": "benchmark", "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self.send({"method": "notifications/initialized"})

    def send(self, message: Json) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method: str, params: Json) -> Json:
        assert self.process.stdout
        self.last_id += 1
        self.send({"id": self.last_id, "method": method, "params": params})
        for line in self.process.stdout:
            reply = json.loads(line) if line.startswith(b"{") else {}
            if reply.get("id") == self.last_id:
                if "error" in reply or reply["result"].get("isError"):
                    raise RuntimeError(f"{method} failed: {reply}")
                result: Json = reply["result"]
                return result
        raise RuntimeError(f"the server exited during {method}")

    def call_for_text(self, tool: str, **arguments: object) -> str:
        content = self.request("tools/call", {"name": tool, "arguments": arguments})["content"]
        return "".join(item.get("text", "") for item in content)

    def call(self, tool: str, **arguments: object) -> Json:
        result: Json = json.loads(self.call_for_text(tool, **arguments))
        return result

    def close(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        try:
            self.process.wait(timeout=20)
        except subprocess.TimeoutExpired:
            self.process.kill()


class Rootnote:
    """The binary, aimed at one vault, with a home of its own."""

    def __init__(self, binary: Path, vault: Path, home: Path) -> None:
        self.binary, self.vault, self.home = str(binary), vault, home
        self.environment = {
            **os.environ,
            "ROOTNOTE_HOME": str(home),
            "ROOTNOTE_VAULT": str(vault),
            "ROOTNOTE_MODEL_DIR": str(MODELS),
        }

    def run(self, *arguments: str) -> Json:
        result: Json = json.loads(run([self.binary, "--json", *arguments], self.environment))
        return result

    def mcp(self) -> Mcp:
        return Mcp([self.binary, "mcp"], self.environment)

    def daemon_pid(self) -> int:
        return int(self.run("daemon", "status")["pid"])

    def stop(self) -> None:
        self.run("daemon", "stop")

    def forget(self) -> None:
        self.stop()
        shutil.rmtree(self.home, ignore_errors=True)

    def fetch_model(self) -> None:
        empty = self.home / "empty"
        empty.mkdir(parents=True, exist_ok=True)
        command = [self.binary, "--vault", str(empty), "index", "--require-embeddings"]
        run(command, {**self.environment, "ROOTNOTE_DAEMON": "off"})


def run(command: Sequence[str], environment: Mapping[str, str] | None = None, allowed: Sequence[int] = (0,)) -> str:
    done = subprocess.run(command, env=environment, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode not in allowed:
        raise RuntimeError(f"{' '.join(command)} failed: {done.stdout[-500:]}{done.stderr[-1500:]}")
    return done.stdout


def notes_in(folder: Path) -> list[Path]:
    notes = (path for path in folder.rglob("*.md") if path.is_file())
    return sorted(path for path in notes if not any(part.startswith(".") for part in path.relative_to(folder).parts))


def copy_notes(source: Path, notes: Iterable[Path], target: Path) -> Path:
    """Copies notes of the folder `source` into a new repository, since benchmarks write."""
    for note in notes:
        copy = target / note.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(note, copy)
    commit_all(target)
    return target


def commit_all(folder: Path) -> None:
    git = ["git", "-C", str(folder)]
    run([*git, "init", "-q", "-b", "main"])
    for key, value in [("user.name", "benchmark"), ("user.email", "benchmark@example.org"), ("gc.auto", "0")]:
        run([*git, "config", key, value])
    run([*git, "add", "-A"])
    run([*git, "commit", "-qm", "Notes"])
    run([*git, "gc", "-q"])


def sample_queries(folder: Path, count: int) -> list[str]:
    """Distinct runs of four to nine words from the notes' prose, the same on every run."""
    chance, notes = random.Random(2027), notes_in(folder)
    queries: dict[str, None] = {}
    for _ in range(200 * count):
        runs = re.findall(r"(?:\b[^\W\d_]+ ){9}", chance.choice(notes).read_text(errors="replace"))
        if runs:
            queries[" ".join(chance.choice(runs).split()[: chance.randint(4, 9)])] = None
        if len(queries) == count:
            break
    if len(queries) < 20:
        raise RuntimeError(f"{folder} has too little prose to draw queries from")
    return list(queries)


def ripgrep(folder: Path, query: str) -> str:
    """What one would type instead of searching: the files that hold either of the two longest words."""
    first, second = sorted(query.split(), key=len)[-2:]
    return run(["rg", "-ilF", "-e", first, "-e", second, str(folder)], allowed=(0, 1))


def timed(work: Callable[[], T]) -> tuple[float, T]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def milliseconds(work: Callable[[T], object], inputs: Iterable[T], pause: float = 0) -> list[float]:
    times = []
    for item in inputs:
        time.sleep(pause)
        started = time.perf_counter()
        work(item)
        times.append(1000 * (time.perf_counter() - started))
    return times


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


def spread(times: Sequence[float]) -> str:
    return f"{percentile(times, 0.5):.2f} / {percentile(times, 0.95):.2f} ms"


def megabytes(pid: int, field: str = "VmRSS") -> float:
    """A field of /proc/PID/status: VmRSS is resident now, and VmHWM at its peak."""
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


def cpu_seconds(pid: int) -> float:
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def disk_megabytes(folder: Path) -> float:
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*") if path.is_file()) / 1e6


def proportional_megabytes(pid: int) -> float:
    """Resident memory, with each page that processes share divided among them."""
    found = re.search(r"Pss:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6


def process_tree(pid: int) -> list[int]:
    """A process and all below it."""
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    return [pid, *(below for child in children for below in process_tree(int(child)))]


def hardware() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{found[1] if found else os.uname().machine}, {len(os.sched_getaffinity(0))} cores"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
