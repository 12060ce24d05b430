#!/usr/bin/env python3
"""Runs agents, an editor, git and sync on one vault at once while the daemon is killed, and checks that nothing is
lost. Then does the same for a full disk and a read-only vault. Linux only.

The seed fixes each party's choices. How they interleave is up to the scheduler.
"""

import argparse
import contextlib
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import harness
import soak_disks
from harness import Rootnote
from soak_world import AGENTS, SHARED, WORDS, Agent, World

MIX = {"append": 6, "create_note": 2, "edit": 3, "add_section": 1, "set_fields": 1, "rename_note": 3, "revert": 2}
# The second clone only adds, so no sync has a reason to conflict.
FAR_MIX = {"append": 4, "create_note": 1, "add_section": 1}
CALM_WRITES = 60
MOST_FAULTS_SHOWN = 40
SCENARIOS = {
    "kills": ["kills"],
    "full-disk": ["full-vault", "full-home"],
    "read-only": ["read-only-mount", "read-only-permissions"],
}


class Crowd:
    """Everyone who works on the vault. Each method is one step of one of them."""

    def __init__(self, world: World, seed: int) -> None:
        self.world, self.vault = world, world.near.vault
        self.agents = [Agent(world, world.near, name, seed) for name in AGENTS]
        self.far_agent = Agent(world, world.far, "f", seed)
        self.chances = {name: random.Random(f"{seed} {name}") for name in ("editor", "git", "sync", "far", "killer")}
        self.saved: dict[Path, str] = {}
        self.calls = 0
        self.stopping = threading.Event()

    @contextlib.contextmanager
    def at_work(self) -> Iterator[None]:
        steps: list[Callable[[], None]] = [partial(self.work, agent) for agent in self.agents]
        steps += [self.edit, self.use_git, self.sync, self.work_far_away, self.read]
        self.stopping.clear()
        threads = [threading.Thread(target=self.repeat, args=(step,), daemon=True) for step in steps]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self.stopping.set()
        for thread in threads:
            thread.join()

    def repeat(self, step: Callable[[], None]) -> None:
        try:
            while not self.stopping.is_set():
                step()
        except Exception:
            self.world.fault(traceback.format_exc())
            self.stopping.set()

    def work(self, agent: Agent) -> None:
        tool = agent.chance.choices([*MIX, "recall"], [*MIX.values(), 3])[0]
        answer = agent.act(tool) or {}
        self.calls += 1
        if "change" in answer:
            agent.check_rename()
        # Newer work can be in the way of a revert. Nothing else here is a reason to refuse.
        if "refused" in answer and not (tool == "revert" and "cannot be reverted" in answer["refused"]):
            self.world.fault(f"{tool} was refused: {self.world.general(answer['refused'])}")
        time.sleep(agent.chance.uniform(0, 0.03))

    def edit(self) -> None:
        """Saving a stale buffer would undo an agent's write, so it only appends to the notes that agents write."""
        chance = self.chances["editor"]
        way = chance.choice(["appended", "appended", "in place", "by rename"])
        if way == "appended":
            self.append_by_hand(chance.choice(SHARED))
        else:
            token, words = self.world.token("e"), " ".join(chance.choices(WORDS, k=chance.randint(1, 40)))
            note = self.vault / f"own/diary-{chance.randrange(2)}.md"
            self.saved[note] = f"# Diary\n\n{words} {token} [[log-{chance.randrange(4)}]]\n"
            written = note if way == "in place" else note.with_suffix(".swp")
            written.write_text(self.saved[note])
            written.replace(note)
        self.world.count("editor saves", way)
        time.sleep(chance.uniform(0, 0.15))

    def append_by_hand(self, note: str) -> None:
        token = self.world.token("e")
        with (self.vault / note).open("ab", buffering=0) as file:
            file.write(f"- {token}\n".encode())
        self.world.allowed[token] = ({1}, "the editor appended it")

    def use_git(self) -> None:
        chance = self.chances["git"]
        commands = [["status"], ["add", "-A"], ["commit", "-m", "By hand"], ["commit", "-am", "By hand"], ["gc"]]
        command = chance.choices(commands, [8, 5, 3, 3, 1])[0]
        # It fails when rootnote has the lock or there is nothing to commit, as it would for the person.
        has_failed = self.world.try_git(self.vault, *command).returncode
        self.world.count("git commands", command[0] + (" (failed)" if has_failed else ""))
        time.sleep(chance.uniform(0, 0.3))

    def sync(self) -> None:
        self.sync_clone(self.world.near)
        self.stopping.wait(self.chances["sync"].uniform(0, 0.8))

    def work_far_away(self) -> None:
        self.far_agent.act(self.far_agent.chance.choices(list(FAR_MIX), list(FAR_MIX.values()))[0])
        self.sync_clone(self.world.far)
        self.stopping.wait(self.chances["far"].uniform(0.2, 1.2))

    def sync_clone(self, clone: Rootnote) -> None:
        state, detail = self.world.sync(clone)
        if state == "conflict":
            self.world.fault(f"a sync conflicts although one side only adds: {self.world.general(detail)}")

    def read(self) -> None:
        for folder in ("shared", "pointers", "targets", "made"):
            with contextlib.suppress(FileNotFoundError):
                for name in sorted(os.listdir(self.vault / folder), key=lambda name: name[1:])[-4:]:
                    self.world.check_whole(self.vault / folder / name)
                    self.world.count("reads", "samples of a note")
        time.sleep(0.005)

    def wait_for(self, condition: Callable[[], object], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline and not self.stopping.is_set():
            time.sleep(0.001)

    def kill(self) -> bool:
        chance, home = self.chances["killer"], self.world.near.home
        # Mostly it lets some calls through. Otherwise it strikes again during start and recovery.
        calls = self.calls + chance.choice([0, 1, 2, 3, 4, 6])
        self.wait_for(lambda: self.calls >= calls, 5)
        if not (state := next(home.glob("state/*/lock"), None)):
            return False
        journal = state.with_name("journal")
        if chance.random() < 0.75:
            self.wait_for(lambda: journal.exists() and os.listdir(journal), 1)
            time.sleep(chance.expovariate(1 / 0.006))
        else:
            time.sleep(chance.uniform(0, 0.15))
        holder = state.read_text().strip()
        is_writing = any(agent.is_writing for agent in self.agents)
        # When a daemon dies as it starts, the agent that started it runs the engine itself.
        for role, name in [("daemon", "the daemon"), ("mcp", "an agent that ran the engine")]:
            if holder.isdigit() and self.world.kill(int(holder), f"ROOTNOTE_HOME={home}", role):
                self.world.count("kills", f"of {name}")
                self.world.tally["kills"]["with a write in flight"] += is_writing
                self.world.tally["kills"]["with a change in the journal"] += any(journal.glob("*"))
                # Recovery is hardest when the note has moved on, and by chance alone that is rare.
                if chance.random() < 0.5:
                    self.append_by_hand(chance.choice(SHARED))
                    self.world.count("editor saves", "appended between a kill and recovery")
                self.wait_for(lambda: state.read_text().strip() != holder, 5)
                return True
        return False

    def check(self) -> None:
        self.world.settle()
        self.world.check()
        for agent in self.agents:
            agent.check_rename()
        for note, text in self.saved.items():
            if note.read_text() != text:
                self.world.fault(f"{note} is not as the editor saved it")


def soak(world: World, seed: int, kills: int, seconds: float) -> None:
    # The rest of the time is for the checks.
    deadline = time.monotonic() + 0.8 * seconds
    world.build()
    crowd, done = Crowd(world, seed), 0
    with crowd.at_work():
        while done < kills and time.monotonic() < deadline and not crowd.stopping.is_set():
            done += crowd.kill()
    world.tally["kills"]["in all"] = done
    if done < kills:
        world.fault(f"only {done} of {kills} kills were reached")
    crowd.check()
    # A kill has the index rebuilt, which would hide an error in keeping it current.
    calls = crowd.calls + max(CALM_WRITES, kills // 2)
    with crowd.at_work():
        crowd.wait_for(lambda: crowd.calls >= calls, 0.08 * seconds)
    crowd.check()


def run_part(part: str, arguments: argparse.Namespace, seconds: float) -> bool:
    """Tells whether it passed."""

    def give_up(*_: object) -> None:
        raise SystemExit("the time ran out, or the run was ended")

    started, folder = time.monotonic(), Path(tempfile.mkdtemp(prefix="soak-")).resolve()
    world = World(arguments.binary.resolve(), folder, arguments.model)
    for number in (signal.SIGALRM, signal.SIGTERM):
        signal.signal(number, give_up)
    signal.alarm(max(1, int(seconds)))
    try:
        if part == "kills":
            soak(world, arguments.seed, arguments.kills, seconds)
        elif part in SCENARIOS["full-disk"]:
            disk = world.near.home if part == "full-home" else world.near.vault.parent
            soak_disks.full_disk(world, arguments.seed, disk)
        else:
            soak_disks.read_only(world, arguments.seed, is_mounted=part == "read-only-mount")
    except (Exception, SystemExit):
        world.fault(traceback.format_exc())
    finally:
        signal.alarm(0)
        world.close()
        if not (arguments.keep and world.faults):
            shutil.rmtree(folder, ignore_errors=True)
    print(f"{part}: seed {arguments.seed}, {time.monotonic() - started:.0f} s, {len(world.faults)} faults")
    for group, counts in sorted(world.tally.items()):
        lines = [f"{number} {kind}" for kind, number in counts.most_common()]
        print(f"  {group}:", *lines, sep="\n    ")
    for fault in world.faults[:MOST_FAULTS_SHOWN]:
        print(f"  FAULT: {fault}")
    if folder.exists():
        print(f"  kept in {folder}")
    return not world.faults


def wrapper_for(part: str) -> list[str] | None:
    """The command under which a part gets the rights that it needs, or loses root's. None if there is none."""
    if part == "kills" or (part == "read-only-permissions" and os.geteuid()):
        return []
    with tempfile.TemporaryDirectory() as folder:
        wrappers, probe = [["unshare", "-rm"], ["unshare", "-m"]], ["mount", "-t", "tmpfs", "tmpfs", folder]
        if part == "read-only-permissions":
            wrappers, probe = [["unshare", "--map-user=1000", "--map-group=1000"]], ["true"]
        for wrapper in wrappers:
            try:
                harness.run([*wrapper, *probe])
                return wrapper
            except (OSError, RuntimeError) as error:
                why = str(error).strip()
    print(f"{part}: skipped, since {why}")
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=harness.RELEASE_BINARY)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=1800, help="a hard bound on the whole run")
    parser.add_argument("--scenario", choices=[*SCENARIOS, "all"], default="all")
    parser.add_argument("--model", action="store_true", help="embed too, with the model that the tests have fetched")
    parser.add_argument("--keep", action="store_true", help="keep the folder of a run that has faults")
    parser.add_argument("--part", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.part:
        sys.exit(not run_part(arguments.part, arguments, arguments.seconds))
    deadline, passed = time.monotonic() + arguments.seconds, []
    # The kills go last, since they take whatever time is left.
    for part in [
        part for name in reversed(SCENARIOS) if arguments.scenario in (name, "all") for part in SCENARIOS[name]
    ]:
        wrapper, seconds = wrapper_for(part), deadline - time.monotonic()
        sys.stdout.flush()
        if wrapper:
            command = [*wrapper, sys.executable, __file__, *sys.argv[1:], "--part", part, f"--seconds={seconds}"]
            passed.append(subprocess.run(command).returncode == 0)
        elif wrapper is not None:
            passed.append(run_part(part, arguments, seconds))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
