"""The soak's scenarios on a disk that takes no writes: one that is full, and a vault that is read-only."""

import os
import re
from pathlib import Path

import harness
from harness import Json
from soak_world import Agent, World, said

WRITES = ["append", "create_note", "rename_note", "set_fields", "edit", "add_section", "revert"]
# Page by page at first, so that each step of a write is the one that fails at some time.
FREE_KILOBYTES = [*range(0, 68, 4), 80, 96, 128, 192, 256]
FULL = r"no space|disk is full|out of (disk ?)?space", r"\b(free|room)\b"
READ_ONLY = r"read-only|permission", r"writ(e|able|ten)|permission"


def contents(folder: Path, pattern: str = "*") -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob(pattern) if path.is_file()}


def check_wording(world: World, what: str, message: str, patterns: tuple[str, str]) -> None:
    """The cause must be named, and be followed by a step that removes it."""
    cause, step = patterns
    if not re.search(rf"({cause}).*\. .*({step})", message, re.IGNORECASE | re.DOTALL):
        world.fault(f"{what} is refused without its cause or a next step: {world.general(message)}")


def is_refusal(world: World, what: str, answer: Json | None, patterns: tuple[str, str]) -> bool:
    if answer is None:
        world.fault(f"{what} ended the engine or the server")
    elif "refused" in answer:
        check_wording(world, what, said(answer), patterns)
    return answer is not None and "refused" in answer


def prepare(world: World, agent: Agent, other: Agent) -> None:
    """Leaves something to edit, something to revert and something to fetch."""
    while not (agent.lines and agent.undoable):
        agent.act("append")
    other.act("append")
    world.sync(world.far)


def fill(filler: Path, kilobytes_left: int) -> None:
    with filler.open("ab") as file:
        disk = os.fstatvfs(file.fileno())
        size = max(0, filler.stat().st_size + disk.f_bavail * disk.f_frsize - kilobytes_left * 1024)
        file.truncate(size)
        try:
            os.posix_fallocate(file.fileno(), 0, size or 1)
        except OSError:
            # The daemon took some of the room meanwhile.
            fill(filler, kilobytes_left + 4)


def full_disk(world: World, seed: int, disk: Path) -> None:
    disk.mkdir()
    harness.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", str(disk)])
    try:
        world.build()
        agent, other = Agent(world, world.near, "a", seed), Agent(world, world.far, "f", seed)
        for number, kilobytes in enumerate(FREE_KILOBYTES):
            prepare(world, agent, other)
            # Every other round meets the full disk with a daemon that has yet to start.
            if number % 2:
                world.near.stop()
            for tool in agent.chance.sample(WRITES, len(WRITES)):
                write_on_full_disk(world, agent, tool, disk / "filler", kilobytes)
            fill(disk / "filler", kilobytes)
            state, detail = world.sync(world.near)
            if state not in ("current", "synced"):
                check_wording(world, "sync", detail, FULL)
            (disk / "filler").unlink()
            if "change" not in (answer := agent.act("append") or {}) or answer.get("committed") is False:
                world.fault(f"with room again, a write gives {answer}")
            agent.check_rename()
            world.settle()
        world.check()
    finally:
        world.close()
        harness.run(["umount", "--lazy", str(disk)])


def write_on_full_disk(world: World, agent: Agent, tool: str, filler: Path, kilobytes: int) -> None:
    before = contents(world.near.vault, "*.md")
    fill(filler, kilobytes)
    is_refused = is_refusal(world, "a write", agent.act(tool), FULL)
    if is_refused and contents(world.near.vault, "*.md") != before:
        world.fault(f"{tool} was refused with {kilobytes} KB free, and yet changed a note")
    for note in harness.notes_in(world.near.vault):
        world.check_whole(note)


def read_only(world: World, seed: int, is_mounted: bool) -> None:
    world.build()
    vault = str(world.near.vault)
    agent, other = Agent(world, world.near, "a", seed), Agent(world, world.far, "f", seed)
    prepare(world, agent, other)
    world.near.stop()
    before = contents(world.near.vault)
    harness.run(["mount", "--bind", "-o", "ro", vault, vault] if is_mounted else ["chmod", "-R", "a-w", vault])
    try:
        # This also builds an index from nothing.
        world.check_index()
        for tool, arguments in [("read_note", {"note": "log-0"}), ("history", {})]:
            agent.client.call(tool, **arguments)
        if not (agent.call("recall", query=agent.lines[0][1]) or {}).get("hits"):
            world.fault("recall finds nothing")
        for tool in WRITES:
            if not is_refusal(world, tool, agent.act(tool), READ_ONLY):
                world.fault(f"{tool} was not refused")
        check_wording(world, "sync", world.sync(world.near)[1], READ_ONLY)
        if contents(world.near.vault) != before:
            world.fault("a file in the vault has changed")
        world.near.stop()
    finally:
        harness.run(["umount", "--lazy", vault] if is_mounted else ["chmod", "-R", "u+w", vault])
    if "change" not in (answer := agent.act("append") or {}):
        world.fault(f"once the vault can be written again, a write gives {answer}")
    world.settle()
    agent.check_rename()
    world.check()
