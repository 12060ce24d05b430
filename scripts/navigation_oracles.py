"""What ctags and each language's own tools say of a package. An edge is a file, and what it imports."""

import ast
import importlib.machinery
import importlib.util
import json
import random
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import run

Edge = tuple[str, str]

KINDS = "function func method generator class struct interface enum type talias alias typedef table view procedure"
SAMPLED_USES = 150


def definitions(root: Path, files: list[str]) -> Iterator[tuple[str, str, int]]:
    """Each function and type, as its file, name and line."""
    command = ["ctags", "--output-format=json", "--fields=+nKl", "--extras=-{anonymous}", "--map-TypeScript=+.tsx"]
    listing = subprocess.run([*command, "-L-", "-o-"], input="\n".join(files), cwd=root, capture_output=True, text=True)
    for tag in map(json.loads, listing.stdout.splitlines()):
        is_listed = tag["kind"] in KINDS.split() or (tag["language"], tag["kind"]) == ("Python", "member")
        # ctags takes TypeScript's `import { type Name }` for a definition.
        is_import = tag["kind"] == "alias" and not re.search(r"type\s+[\w$]+\s*[=<]", tag["pattern"])
        if is_listed and not is_import:
            yield tag["path"], tag["name"], tag["line"]


def go_edges(root: Path) -> tuple[set[Edge], set[str]]:
    """From folder to folder, with the files that this platform builds."""
    template = '{{.ImportPath}}|{{.Dir}}|{{join .GoFiles " "}} {{join .CgoFiles " "}}|{{join .Imports " "}}'
    packages = [
        line.split("|") for line in run(["go", "-C", str(root), "list", "-e", "-f", template, "./..."]).splitlines()
    ]
    folders = {name: str(Path(folder).relative_to(root)) for name, folder, _, _ in packages}
    edges = {
        (folders[name], folders[it]) for name, _, _, imports in packages for it in imports.split() if it in folders
    }
    return edges, {str(Path(folders[name], it)) for name, _, files, _ in packages for it in files.split()}


def script_edges(root: Path, files: list[str]) -> set[Edge]:
    options = "--explainFiles --noEmit --noCheck --allowJs --resolveJsonModule --jsx preserve --module preserve"
    listing = subprocess.run(["tsc", *options.split(), *files], cwd=root, capture_output=True, text=True).stdout
    edges, target = set(), ""
    for line in listing.splitlines():
        target = target if line.startswith(" ") else line
        found = re.match(r"\s+Imported via .* from file '([^']+)'", line)
        if found and not target.startswith(("..", "node_modules")) and found[1] != target:
            edges.add((found[1], target))
    return edges


def python_edges(root: Path, files: list[str]) -> set[Edge]:
    """`root` is on the path, and each module is found as an import would find it."""

    def find(module: str) -> str | None:
        places, origin = [str(root)], None
        for part in module.split("."):
            spec = importlib.machinery.PathFinder.find_spec(part, places) if places else None
            if not spec:
                return None
            places, origin = list(spec.submodule_search_locations or []), spec.origin
        return re.sub(r"\.cpython-.*", ".py", str(Path(origin).relative_to(root))) if origin else None

    edges = set()
    for file in files:
        for node in ast.walk(ast.parse((root / file).read_bytes())):
            if isinstance(node, ast.Import):
                edges |= {(file, find(it.name)) for it in node.names}
            elif isinstance(node, ast.ImportFrom):
                module = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), ".".join(Path(file).parts[:-1])
                )
                edges |= {(file, find(f"{module}.{it.name}") or find(module)) for it in node.names}
    return {(file, target) for file, target in edges if target and target != file}


def rust_edges(root: Path, files: list[str]) -> dict[tuple[str, int], str]:
    """For a sample of `use module::Item;` lines, the file of that module, from rust-analyzer."""
    pattern = re.compile(r"(\s*(?:pub(?:\(\w+\))? )?use (?:crate|super|self)::(?:[a-z_0-9]+::)*)[a-z_0-9]+::[A-Z]\w+;")
    lines = (
        (file, number, line) for file in files for number, line in enumerate((root / file).read_text().split("\n"))
    )
    uses = [(file, number, len(found[1])) for file, number, line in lines if (found := pattern.match(line))]
    server = subprocess.Popen(
        ["rust-analyzer"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )

    def send(**message: object) -> None:
        assert server.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        server.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        server.stdin.flush()

    def receive() -> Iterator[dict[str, Any]]:
        assert server.stdout
        while length := server.stdout.readline().partition(b": ")[2]:
            server.stdout.readline()
            yield json.loads(server.stdout.read(int(length)))

    options = {"cargo": {"features": "all", "buildScripts": {"enable": False}}, "checkOnSave": False}
    capabilities = {"experimental": {"serverStatusNotification": True}}
    hello = {"rootUri": root.as_uri(), "capabilities": capabilities, "initializationOptions": options}
    send(id=0, method="initialize", params=hello)
    send(method="initialized", params={})
    next(it for it in receive() if it.get("params", {}).get("quiescent"))
    time.sleep(1)
    edges = {}
    for file, line, column in random.Random(1).sample(uses, min(SAMPLED_USES, len(uses))):
        place = {"textDocument": {"uri": (root / file).as_uri()}, "position": {"line": line, "character": column}}
        send(id=1, method="textDocument/definition", params=place)
        for found in next(it for it in receive() if it.get("id") == 1 and "method" not in it).get("result") or []:
            if found["uri"].startswith(root.as_uri()):
                edges[file, line + 1] = found["uri"][len(root.as_uri()) + 1 :]
    server.kill()
    return edges
