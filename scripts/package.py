#!/usr/bin/env python3
"""Packs a release binary with ONNX Runtime and all third-party notices, as an archive and as a wheel, and tries both.

Needs cargo, pip, and the network once for the runtime and the model.
"""

import argparse
import base64
import hashlib
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from harness import PROJECT, run

SYSTEM = {"Linux": "linux", "Darwin": "macos", "Windows": "windows"}[platform.system()]
ARCH = {"amd64": "x86_64", "arm64": "aarch64"}.get(platform.machine().lower(), platform.machine())
PROGRAM = "rootnote.exe" if SYSTEM == "windows" else "rootnote"
NOTICE = re.compile(r"(?i)(.*[-_.])?(licen[sc]e|copying|copyright|notice|unlicense)([-_.].*)?")
Files = dict[str, bytes]
Package = dict[str, Any]


def runtime(scratch: Path) -> tuple[Files, str, str]:
    """The library, its notices, and its wheel's platform. The pins are those that rootnote itself fetches by."""
    source = (PROJECT / "src" / "embed" / "runtime.rs").read_text()
    [(tag, version, sha256)] = re.findall(rf'"{SYSTEM}",\s*"{ARCH}",\s*"(.+?)",\s*"(.+?)",\s*"(\w+)"', source)
    wanted = ["--only-binary", ":all:", "--python-version", "3.11", "--platform", tag, f"onnxruntime=={version}"]
    run([sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", str(scratch), *wanted])
    [wheel] = scratch.glob("*.whl")
    if hashlib.sha256(wheel.read_bytes()).hexdigest() != sha256:
        sys.exit(f"{wheel.name} does not have its pinned SHA-256")
    with zipfile.ZipFile(wheel) as archive:
        [library] = [it for it in archive.namelist() if re.search(r"/(libonnxruntime\.|onnxruntime\.dll)", it)]
        texts = [archive.read(f"onnxruntime/{it}").decode() for it in ("LICENSE", "ThirdPartyNotices.txt")]
        return {Path(library).name: archive.read(library)}, f"ONNX Runtime {version}\n\n" + "\n\n".join(texts), tag


def crates() -> tuple[Package, list[Package]]:
    """This package, and all that is linked into its binary on this system."""
    host = re.findall(r"host: (\S+)", run(["rustc", "-vV"]))[0]
    options = ["--locked", "--format-version", "1", "--filter-platform", host]
    command = ["cargo", "metadata", "--manifest-path", str(PROJECT / "Cargo.toml"), *options]
    metadata = json.loads(subprocess.check_output(command))
    packages, nodes = ({it["id"]: it for it in group} for group in (metadata["packages"], metadata["resolve"]["nodes"]))
    reached = [metadata["resolve"]["root"]]
    for known in reached:
        is_source = packages[known]["name"].endswith("-sys")
        for needed in nodes[known]["deps"]:
            # A -sys crate may get the C that it links from a crate that only its build uses.
            is_linked = any(it["kind"] is None for it in needed["dep_kinds"]) or (is_source and "src" in needed["name"])
            reached += [needed["pkg"]] if is_linked and needed["pkg"] not in reached else []
    return packages[reached[0]], sorted((packages[it] for it in reached[1:]), key=lambda it: str(it["name"]))


def notices(packages: list[Package], of_runtime: str) -> bytes:
    listing, holders = [], dict[str, list[str]]()
    for package in packages:
        name = f"{package['name']} {package['version']}"
        listing.append(
            f"{name}: {package['license'] or 'see its text below'}; {package['repository'] or 'no repository'}"
        )
        files = (it for it in sorted(Path(package["manifest_path"]).parent.rglob("*")) if NOTICE.fullmatch(it.name))
        for file in (it for it in files if it.is_file() and it.suffix not in (".rs", ".c", ".h", ".py", ".json")):
            holders.setdefault(file.read_text("utf-8", "replace").strip(), []).append(name)
    texts = [f"{', '.join(dict.fromkeys(names))}\n\n{text}" for text, names in holders.items()]
    opening = "rootnote contains this software, unchanged. Each one's source is at the address beside it.\n\n"
    return f"\n\n{'=' * 78}\n\n".join([opening + "\n".join(listing), *texts, of_runtime]).encode()


def write_archive(folder: Path, files: Files, out: Path) -> Path:
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    (folder / PROGRAM).chmod(0o755)
    kind = "zip" if SYSTEM == "windows" else "gztar"
    return Path(shutil.make_archive(str(out / folder.name), kind, folder.parent, folder.name))


def write_wheel(own: Package, tag: str, binary: bytes, library: Files, texts: Files, out: Path) -> Path:
    if SYSTEM == "linux":
        minor = max(int(it) for it in [tag.split("_")[2], *re.findall(rb"GLIBC_2\.(\d+)", binary)])
        tag = f"manylinux_2_{minor}_{ARCH}"
    stem, readme = f"rootnote-{own['version']}", (PROJECT / "README.md").read_text("utf-8")
    head = f"Name: rootnote\nVersion: {own['version']}\nSummary: {own['description']}\nLicense: {own['license']}\n"
    metadata = f"Metadata-Version: 2.1\n{head}Description-Content-Type: text/markdown\n\n{readme}"
    layout = f"Wheel-Version: 1.0\nGenerator: rootnote\nRoot-Is-Purelib: false\nTag: py3-none-{tag}\n"
    files = {
        f"{stem}.data/scripts/{PROGRAM}": binary,
        # Installers link all that is in scripts onto the PATH.
        **{f"{stem}.data/data/lib/rootnote/{name}": content for name, content in library.items()},
        **{f"{stem}.dist-info/licenses/{name}": content for name, content in texts.items()},
        f"{stem}.dist-info/METADATA": metadata.encode(),
        f"{stem}.dist-info/WHEEL": layout.encode(),
    }
    digests = {name: base64.urlsafe_b64encode(hashlib.sha256(it).digest()).decode() for name, it in files.items()}
    record = "".join(f"{name},sha256={it.rstrip('=')},{len(files[name])}\n" for name, it in digests.items())
    files[f"{stem}.dist-info/RECORD"] = f"{record}{stem}.dist-info/RECORD,,\n".encode()
    wheel = out / f"{stem}-py3-none-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if "/scripts/" in name else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel


def try_out(binary: Path, home: Path) -> None:
    """Search by meaning, a write and its undo, in a new home. It must use the runtime that came with it."""
    vault = shutil.copytree(PROJECT / "examples" / "vault", home / "vault")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("ROOTNOTE_", "ORT_"))}
    environment |= {"ROOTNOTE_HOME": str(home), "ROOTNOTE_VAULT": str(vault), "ROOTNOTE_DAEMON": "off"}

    def rootnote(*arguments: str) -> Package:
        result: Package = json.loads(run([str(binary), "--json", *arguments], environment))
        return result

    rootnote("init")
    hits = rootnote("search", "how long does it take to get our data back?", "--require-embeddings")["hits"]
    rootnote("revert", rootnote("append", "Backups", "Tried once more.")["change"])
    if hits[0]["path"] != "ops/Backups.md" or list((home / "cache").rglob("*onnxruntime*")):
        sys.exit(f"{binary} did not find the note, or fetched a runtime of its own")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="one that is built already")
    parser.add_argument("--out", type=Path, default=PROJECT / "target" / "dist")
    arguments = parser.parse_args()
    if not arguments.binary:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=PROJECT, check=True)
    binary = (arguments.binary or PROJECT / "target" / "release" / PROGRAM).read_bytes()
    arguments.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        scratch, (own, linked) = Path(temporary), crates()
        library, of_runtime, tag = runtime(scratch)
        texts = {"LICENSE": (PROJECT / "LICENSE").read_bytes(), "THIRD-PARTY.txt": notices(linked, of_runtime)}
        name = f"rootnote-{own['version']}-{SYSTEM}-{ARCH}"
        files = {PROGRAM: binary, "README.md": (PROJECT / "README.md").read_bytes(), **library, **texts}
        archive = write_archive(scratch / name, files, arguments.out)
        wheel = write_wheel(own, tag, binary, library, texts, arguments.out)

        shutil.unpack_archive(archive, scratch / "unpacked")
        try_out(scratch / "unpacked" / name / PROGRAM, scratch / "first home")
        programs = scratch / "venv" / ("Scripts" if SYSTEM == "windows" else "bin")
        run([sys.executable, "-m", "venv", str(programs.parent)])
        run([str(programs / "python"), "-m", "pip", "install", "--quiet", "--no-index", str(wheel)])
        try_out(programs / PROGRAM, scratch / "second home")
    print(archive, wheel, sep="\n")


if __name__ == "__main__":
    main()
