"""What the soak's scenarios share: two clones and their remote, agents that record what they were told, and checks."""

import contextlib
import json
import os
import random
import re
import signal
import subprocess
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import harness
from harness import Json, Mcp, Rootnote

AGENTS = "abc"
SHARED = [f"shared/log-{number}.md" for number in range(3)]
WORDS = ["backup", "drill", "invoice", "harbour", "lantern", "meadow", "quartz", "saddle", "timber", "walnut"]
TOKEN = re.compile(r"tk[a-z]\d{6}")
# Longer than two pages, so that no single write to the disk holds a note.
BALLAST = "## Ballast\n\n" + "".join(f"Line {number} of the text that no write names.\n" for number in range(220))
GIT_CONFIG = """[user]
name = Person
email = person@example.org
[init]
defaultBranch = main
[gc]
auto = 0
[maintenance]
auto = false
"""


class World:
    """A vault, its remote and a second clone, with the record of what must be in them."""

    def __init__(self, binary: Path, folder: Path, uses_model: bool = False) -> None:
        self.binary, self.folder, self.uses_model = binary, folder, uses_model
        self.remote = folder / "remote.git"
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "GIT_CONFIG_NOSYSTEM": "1",
            "ROOTNOTE_OFFLINE": "1",
            "ROOTNOTE_MODEL_DIR": str(harness.MODELS.resolve() if uses_model else folder / "no-models"),
        }
        self.near, self.far = self.rootnote("near/vault", "home"), self.rootnote("far", "far-home")
        self.tally: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.faults: list[str] = []
        self.lock, self.numbers = threading.Lock(), count()
        # How often each token may occur, and the write that carried it.
        self.allowed: dict[str, tuple[set[int], str]] = {}
        # The old and new token of each edit whose outcome is unknown.
        self.either: list[tuple[str, str]] = []
        self.changes: list[tuple[str, str]] = []

    def rootnote(self, vault: str, home: str) -> Rootnote:
        made = Rootnote(self.binary, self.folder / vault, self.folder / home)
        made.environment = {**self.environment, "ROOTNOTE_HOME": str(made.home), "ROOTNOTE_VAULT": str(made.vault)}
        return made

    def build(self) -> None:
        (self.folder / ".gitconfig").write_text(GIT_CONFIG)
        links = "".join(f"- [[target-{agent}-0]]\n" for agent in AGENTS)
        shared = f"---\nkind: log\n---\n# Shared\n\n{links}\n## Log\n\n- first\n\n{BALLAST}\n## Inbox\n\n- first\n"
        notes = dict.fromkeys(SHARED, shared) | {"own/diary-0.md": "# Diary\n", "own/diary-1.md": "# Diary\n"}
        for agent in AGENTS:
            notes[f"targets/target-{agent}-0.md"] = f"The target of {agent}.\n\n{BALLAST}"
            notes[f"pointers/{agent}.md"] = f"See [it](../targets/target-{agent}-0.md).\n\n{BALLAST}"
        for path, text in notes.items():
            (self.near.vault / path).parent.mkdir(parents=True, exist_ok=True)
            (self.near.vault / path).write_text(text)
        self.git(self.folder, "init", "--bare", str(self.remote))
        self.near.run("init", str(self.near.vault))
        # Heat is this machine's own, and would tell its answers from a rebuild's.
        with (self.near.vault / ".rootnote/config.toml").open("a") as settings:
            settings.write("\n[search]\nheat_weight = 0\n")
        self.git(self.near.vault, "commit", "-qam", "Settings")
        (self.near.vault / ".git/info").mkdir(exist_ok=True)
        (self.near.vault / ".git/info/exclude").write_text("*.swp\n")
        self.git(self.near.vault, "remote", "add", "origin", str(self.remote))
        self.git(self.near.vault, "push", "-u", "origin", "main")
        self.git(self.folder, "clone", str(self.remote), str(self.far.vault))

    def git(self, folder: Path, *arguments: str) -> str:
        return harness.run(["git", "-C", str(folder), *arguments], self.environment)

    def try_git(self, folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = ["git", "-C", str(folder), *arguments]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, stdin=subprocess.DEVNULL)

    def sync(self, clone: Rootnote) -> tuple[str, str]:
        """The state, and what was said about it."""
        command = [clone.binary, "--json", "sync", "--commit"]
        answer = json.loads(harness.run(command, clone.environment, allowed=(0, 1)))
        repo = answer["repos"][0] if "repos" in answer else {"state": "refused", "detail": said(answer)}
        state, detail = repo["state"], repo.get("detail", "")
        self.count("syncs", state if state in ("current", "synced") else f"{state}: {self.general(detail)}")
        return state, detail

    def token(self, writer: str) -> str:
        with self.lock:
            return f"tk{writer}{next(self.numbers):06d}"

    def count(self, group: str, kind: str) -> None:
        with self.lock:
            self.tally[group][kind] += 1

    def fault(self, text: str) -> None:
        text = text.replace(f"{self.folder}/", "")
        if text not in self.faults:
            self.faults.append(text)

    def general(self, message: str) -> str:
        """A message without its ids and numbers, so that equal causes are counted together."""
        return re.sub(r"\b[0-9a-f]{7,}\b|\d+", "N", " ".join(message.replace(f"{self.folder}/", "").split()))[:150]

    def kill(self, pid: int, *marks: str) -> bool:
        """Kills a process only if it is this world's, and has all `marks` among its arguments and variables."""
        with contextlib.suppress(OSError):
            # An open /proc/PID never comes to mean another process that is given the same number.
            handle = os.open(f"/proc/{pid}", os.O_RDONLY)
            try:
                words = b"".join(Path(f"/proc/{pid}/{part}").read_bytes() for part in ("cmdline", "environ"))
                if {os.fsencode(mark) for mark in (f"HOME={self.folder}", *marks)} <= set(words.split(b"\0")):
                    signal.pidfd_send_signal(handle, signal.SIGKILL)
                    return True
            finally:
                os.close(handle)
        return False

    def close(self) -> None:
        # Daemons detach, so they are no children of this process. Twice, since a dying client may start one.
        for _ in range(2):
            for process in Path("/proc").glob("[0-9]*"):
                self.kill(int(process.name))

    def settle(self) -> None:
        """Syncs until both clones have everything, which must work now that nothing else is going on."""
        for clone in (self.near, self.far, self.near):
            state, detail = self.sync(clone)
            if state not in ("current", "synced"):
                self.fault(f"a sync with nothing in its way is {state}: {detail}")

    def check(self) -> None:
        self.check_tokens("the files", "".join(note.read_text() for note in harness.notes_in(self.near.vault)))
        self.check_tokens("HEAD", self.git(self.near.vault, "grep", "-h", "", "HEAD"))
        self.check_commits()
        self.check_repositories()
        self.check_index()
        for note in harness.notes_in(self.near.vault):
            self.check_whole(note)

    def check_tokens(self, place: str, text: str) -> None:
        found = Counter(TOKEN.findall(text))
        for token, (counts, write) in self.allowed.items():
            if found[token] not in counts:
                self.fault(f"{token} is {found[token]} times in {place}, after {write}")
        for old, new in self.either:
            if found[old] + found[new] != 1:
                self.fault(f"the edit from {old} to {new} is half done in {place}")

    def check_commits(self) -> None:
        trailer = "--format=%(trailers:key=Rootnote-Change,valueonly)"
        commits = Counter(self.git(self.near.vault, "log", trailer).split())
        for change in (change for change, number in commits.items() if number > 1):
            self.fault(f"change {change} is in {commits[change]} commits")
        # Each is looked for once, so that a later check does not count it again.
        missing = [(change, token) for change, token in self.changes if not commits[change]]
        self.changes = [(change, token) for change, token in self.changes if commits[change]]
        for change, token in missing:
            if "By hand" in self.git(self.near.vault, "log", "--format=%s", f"-S{token}").splitlines():
                self.count("changes", "swept up by the person's commit")
            else:
                self.fault(f"the acknowledged change {change} ({token}) is in no commit")

    def check_repositories(self) -> None:
        folders = (self.near.vault, self.far.vault, self.remote)
        if len({self.git(folder, "rev-parse", "main") for folder in folders}) != 1:
            self.fault("the clones and the remote are on different commits")
        for folder in folders:
            checked = self.try_git(folder, "fsck", "--full", "--strict", "--no-dangling")
            if checked.returncode or checked.stdout or checked.stderr:
                self.fault(f"git fsck in {folder}: {(checked.stdout + checked.stderr)[:300]}")
        for clone in (self.near, self.far):
            if status := self.git(clone.vault, "status", "--porcelain", "--ignored"):
                self.fault(f"git status in {clone.vault}: {status[:300]}")
        litter = re.compile(r"\.lock$|^\.?tmp|^\.rootnote-")
        left = [path for folder in folders for path in folder.rglob("*") if litter.search(path.name)]
        # Git and libgit2 both leave a half-written object when they are cut off, and `git gc` removes those.
        left = [path for path in left if not path.name.startswith("tmp_obj")]
        left += [path for clone in (self.near, self.far) for path in clone.home.glob("state/*/journal/*")]
        kinds = Counter(path.parent / re.sub(r"(\.tmp|git2_|rootnote-).*", r"\1*", path.name) for path in left)
        for path, number in kinds.items():
            self.fault(f"left behind: {path} ({number})")

    def check_index(self) -> None:
        fresh = self.rootnote("near/vault", f"fresh-{self.token('h')}")
        fresh.environment["ROOTNOTE_DAEMON"] = "off"
        live, rebuilt = dict(self.answers(self.near)), dict(self.answers(fresh))
        differing = [question for question in {**live, **rebuilt} if live.get(question) != rebuilt.get(question)]
        self.tally["index"]["answers compared with a rebuild"] += len(rebuilt)
        for question in differing[:3]:
            ours, theirs = live.get(question, ""), rebuilt.get(question, "")
            start = max(0, len(os.path.commonprefix([ours, theirs])) - 60)
            excerpts = f"{ours[start : start + 140]} against {theirs[start : start + 140]}"
            self.fault(f"{len(differing)} answers differ from a rebuild's, such as {question}: {excerpts}")

    def answers(self, rootnote: Rootnote) -> Iterator[tuple[str, str]]:
        if self.uses_model:
            rootnote.run("index", "--require-embeddings")
        client = rootnote.mcp()
        stats = client.call("stats")
        yield "stats", str([stats[key] for key in ("notes", "passages", "embedded", "links", "wanted")])
        notes = [str(note.relative_to(rootnote.vault)) for note in harness.notes_in(rootnote.vault)]
        queries = WORDS + sorted(self.allowed)[:: len(self.allowed) // 40 + 1]
        modes = ["keyword", "hybrid"] if self.uses_model else ["keyword"]
        questions: list[tuple[str, Json]] = [("list_notes", {})]
        questions += [("links", {"note": note}) for note in notes]
        questions += [("recall", {"query": query, "mode": mode}) for query in queries for mode in modes]
        for tool, arguments in questions:
            pages = [client.call(tool, **arguments)]
            while (cursor := pages[-1].pop("cursor", None)) and tool != "recall":
                pages.append(client.call(tool, **arguments, cursor=cursor))
            yield f"{tool} {arguments}", json.dumps(pages)
        client.close()

    def check_whole(self, note: Path) -> None:
        """The person's own notes are left out, since their editor does write them by halves."""
        try:
            text = note.read_text()
        except FileNotFoundError:
            return
        kind = note.parent.name
        ending = {"made": "The end.\n", "shared": "\n## Inbox\n\n- first\n", "own": ""}.get(kind, BALLAST)
        is_whole = text.count(BALLAST) == text.count(ending) == 1 if kind == "shared" else text.endswith(ending)
        if not is_whole or "\0" in text:
            self.fault(f"{note} was seen half-written, with {len(text)} bytes")


def said(refusal: Json) -> str:
    return f"{refusal['refused']}. {refusal.get('next', '')}"


def ask(client: Mcp, tool: str, arguments: Json) -> Json | None:
    """The result or refusal. None if the call was cut off, so that it may or may not have happened."""
    assert client.process.stdout
    client.last_id += 1
    with contextlib.suppress(BrokenPipeError):
        client.send({"id": client.last_id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
    for line in client.process.stdout:
        if line.endswith(b"\n") and (reply := json.loads(line)).get("id") == client.last_id:
            answer: Json = json.loads(reply["result"]["content"][0]["text"])
            return None if "stopped again and again" in answer.get("refused", "") else answer
    return None


class Agent:
    """One `rootnote mcp` process. It alters only what it wrote itself, so its record is exact."""

    def __init__(self, world: World, clone: Rootnote, name: str, seed: int) -> None:
        self.world, self.clone, self.name = world, clone, name
        self.chance = random.Random(f"{seed} {name}")
        self.client = clone.mcp()
        self.is_writing = False
        # What it may still edit, as note and token, and revert, as token and change.
        self.lines: list[tuple[str, str]] = []
        self.undoable: list[tuple[str, str]] = []
        # The names that its target may have: more than one after a rename that was cut off.
        self.names = {f"target-{name}-0"}

    def call(self, tool: str, **arguments: object) -> Json | None:
        self.is_writing = tool != "recall"
        answer = ask(self.client, tool, arguments)
        self.is_writing = False
        if answer is None:
            self.world.count("cut off", tool)
            self.restart()
        elif "refused" in answer:
            self.world.count("refusals", f"{tool}: {self.world.general(answer['refused'])}")
        else:
            self.world.count("reads" if tool == "recall" else "acknowledged writes", tool)
            if answer.get("committed") is False:
                self.world.count("changes", "acknowledged before their commit")
        return answer

    def restart(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self.client.close()
        for _ in range(10):
            # An agent that hosts the engine is killed in the daemon's place, maybe while it starts.
            with contextlib.suppress(RuntimeError, BrokenPipeError):
                self.client = self.clone.mcp()
                return
        raise RuntimeError("rootnote mcp does not start")

    def act(self, tool: str) -> Json | None:
        world, chance = self.world, self.chance
        token, note, words = world.token(self.name), chance.choice(SHARED), " ".join(chance.sample(WORDS, 3))
        if tool == "recall":
            return self.call(tool, query=words)
        if tool == "rename_note":
            return self.rename(f"target-{self.name}-{token[3:]}")
        old, arguments = None, dict[str, object]()
        if tool == "revert" and self.undoable:
            old, change = self.undoable.pop(chance.randrange(len(self.undoable)))
            arguments = {"change": change}
        elif tool == "edit" and self.lines:
            note, old = self.lines.pop(chance.randrange(len(self.lines)))
            arguments = {"note": note, "edits": [{"old": old, "new": token}]}
        elif tool == "create_note":
            text = f"{words} {token} [[diary-{chance.randrange(2)}]]\n\nThe end.\n"
            arguments = {"title": f"Note {token[2:]}", "path": f"made/{token[2:]}.md", "text": text}
        elif tool == "add_section":
            arguments = {"note": note, "heading": f"Part {token[2:]}", "text": f"{words} {token}", "after": "log"}
        elif tool == "set_fields":
            arguments = {"note": note, "fields": {f"field_{token[2:]}": token}}
        else:
            tool, arguments = "append", {"note": note, "section": "log", "text": f"- {words} {token}"}
        answer = self.call(tool, **arguments)
        if answer is None:
            for unsure in filter(None, (token, old)):
                world.allowed[unsure] = ({0, 1}, f"{tool}, which was cut off")
            world.either += [(old, token)] if old and tool == "edit" else []
        elif "refused" in answer:
            world.allowed[token] = ({0}, f"{tool}, which was refused: {answer['refused']}")
        else:
            change = answer.get("change", "without an id")
            if old:
                world.allowed[old] = ({0}, f"its removal by {tool} {change}")
            if tool != "revert":
                world.allowed[token] = ({1}, f"{tool} {change}")
            if tool == "edit" or (tool == "append" and chance.random() < 0.6):
                self.lines.append((note, token))
            elif tool != "revert":
                self.undoable.append((token, change))
            if "change" in answer:
                world.changes.append((change, old if old and tool == "revert" else token))
            else:
                world.fault(f"{tool} of the new token {token} was answered as no change")
        return answer

    def rename(self, name: str) -> Json | None:
        # An old name still works as an argument, so any of the possible ones will do.
        answer = self.call("rename_note", note=f"targets/{min(self.names)}.md", to=f"targets/{name}.md")
        if answer is None:
            self.names.add(name)
        elif "refused" not in answer:
            self.names = {name}
            self.world.changes.append((answer.get("change", "without an id"), name))
        return answer

    def check_rename(self) -> None:
        """Holds whenever a write has been acknowledged since the last rename, as recovery comes before a write."""
        vault, pattern = self.clone.vault, rf"target-{self.name}-\d+"
        files = [name[:-3] for name in os.listdir(vault / "targets") if re.match(pattern, name)]
        pointers = [*SHARED, f"pointers/{self.name}.md"]
        links = [link for note in pointers for link in re.findall(pattern, (vault / note).read_text())]
        if len(files) == 1 and files[0] in self.names and links == files * len(pointers):
            self.names = set(files)
        else:
            self.world.fault(f"a rename is half done or lost: the file is {files}, and the links are {links}")
