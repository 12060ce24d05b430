"""rootnote and its peers behind one interface: how each is installed, started and asked."""

import os
import shutil
from abc import ABC, abstractmethod
from pathlib import Path

import harness
from harness import Mcp, Rootnote, run

INSTALLED = harness.PROJECT / "target" / "peers"
MODEL = "Xenova/all-MiniLM-L6-v2"

# Gives fastembed the model that rootnote uses. It waits for the peer's own import, so start-up is not slowed.
SITECUSTOMIZE = f"""
import importlib.util, sys

class Finder:
    def find_spec(self, name, path, target=None):
        if name != "fastembed":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        load = spec.loader.exec_module
        def exec_module(module):
            load(module)
            from fastembed.common.model_description import ModelSource, PoolingType
            module.TextEmbedding.add_custom_model(
                model="{MODEL}", sources=ModelSource(hf="{MODEL}"), dim=384, normalization=True,
                pooling=PoolingType.MEAN, model_file="onnx/model_quantized.onnx")
        spec.loader.exec_module = exec_module
        return spec

sys.meta_path.insert(0, Finder())
"""


class Contender(ABC):
    """One program with its own copy of the notes, and a folder for its index."""

    name: str
    embeds = True
    commits = False

    def __init__(self, vault: Path, home: Path, with_model: bool) -> None:
        self.vault, self.home, self.with_model = vault, home, with_model
        home.mkdir(parents=True)

    @abstractmethod
    def index(self) -> None: ...

    @abstractmethod
    def start(self) -> Mcp: ...

    @abstractmethod
    def search(self, server: Mcp, query: str, hybrid: bool) -> str: ...

    def append(self, server: Mcp, note: str, text: str) -> None:
        raise NotImplementedError(f"{self.name} makes no commits")

    def processes(self, server: Mcp) -> list[int]:
        return harness.process_tree(server.process.pid)

    def stop(self) -> None:  # noqa: B027
        """Ends whatever outlives a command or a server."""


class Ours(Contender):
    name = "rootnote"
    commits = True
    binary = harness.RELEASE_BINARY

    @property
    def rootnote(self) -> Rootnote:
        rootnote = Rootnote(self.binary, self.vault, self.home)
        if not self.with_model:
            rootnote.environment.update(ROOTNOTE_OFFLINE="1", ROOTNOTE_MODEL_DIR=str(self.home))
        return rootnote

    def index(self) -> None:
        self.rootnote.run("index", "--require-embeddings" if self.with_model else "--no-embed")

    def start(self) -> Mcp:
        return self.rootnote.mcp()

    def search(self, server: Mcp, query: str, hybrid: bool) -> str:
        return server.call_for_text("recall", query=query, mode="hybrid" if hybrid else "keyword", limit=10)

    def append(self, server: Mcp, note: str, text: str) -> None:
        server.call("append", note=note, text=text)

    def processes(self, server: Mcp) -> list[int]:
        return [server.process.pid, self.rootnote.daemon_pid()]

    def stop(self) -> None:
        self.rootnote.stop()


class Peer(Contender):
    @classmethod
    @abstractmethod
    def install(cls) -> None: ...


class PythonPeer(Peer):
    requirement: str
    variable_prefix: str

    @classmethod
    def install(cls) -> None:
        folder = INSTALLED / cls.name
        if not (folder / "bin" / cls.name).exists():
            run(["python3.12", "-m", "venv", str(folder)])
            run([str(folder / "bin" / "pip"), "install", "--quiet", cls.requirement])
        (INSTALLED / "sitecustomize.py").write_text(SITECUSTOMIZE)
        fetch = f"import fastembed; fastembed.TextEmbedding({MODEL!r}, cache_dir={str(INSTALLED / 'model')!r})"
        run([str(folder / "bin" / "python"), "-c", fetch], python_environment())

    @abstractmethod
    def settings(self) -> dict[str, object]: ...

    def command(self, *arguments: str) -> tuple[list[str], dict[str, str]]:
        settings = {self.variable_prefix + key: str(value) for key, value in self.settings().items()}
        environment = {**python_environment(), **settings, "HF_HUB_OFFLINE": "1", "HOME": str(self.home)}
        return [str(INSTALLED / self.name / "bin" / self.name), *arguments], environment


def python_environment() -> dict[str, str]:
    quiet = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "FASTMCP_CHECK_FOR_UPDATES": "off"}
    return {**os.environ, **quiet, "PYTHONPATH": str(INSTALLED)}


class MarkdownVaultMcp(PythonPeer):
    name = "markdown-vault-mcp"
    requirement = "markdown-vault-mcp[all]==5.1.0"
    variable_prefix = "MARKDOWN_VAULT_MCP_"
    commits = True

    def settings(self) -> dict[str, object]:
        settings: dict[str, object] = {
            "SOURCE_DIR": self.vault,
            "INDEX_PATH": self.home / "index.db",
            "STATE_PATH": self.home / "state.json",
            "GIT_LFS": "false",
        }
        if self.with_model:
            settings.update(EMBEDDING_PROVIDER="fastembed", EMBEDDINGS_PATH=self.home / "embeddings")
            settings.update(FASTEMBED_MODEL=MODEL, FASTEMBED_CACHE_DIR=INSTALLED / "model")
        return settings

    def index(self) -> None:
        run(*self.command("index"))

    def start(self) -> Mcp:
        return Mcp(*self.command("serve"))

    def search(self, server: Mcp, query: str, hybrid: bool) -> str:
        return server.call_for_text("search", query=query, mode="hybrid" if hybrid else "keyword", limit=10)

    def append(self, server: Mcp, note: str, text: str) -> None:
        server.call_for_text("append", path=note, content=text)


class BasicMemory(PythonPeer):
    name = "basic-memory"
    requirement = "basic-memory==0.24.1"
    variable_prefix = "BASIC_MEMORY_"

    def settings(self) -> dict[str, object]:
        return {
            "HOME": self.vault,
            "CONFIG_DIR": self.home,
            "NO_PROMOS": 1,
            "AUTO_UPDATE": "false",
            "FORCE_LOCAL": "true",
            "LOGFIRE_ENABLED": "false",
            "SEMANTIC_SEARCH_ENABLED": str(self.with_model).lower(),
            "SEMANTIC_EMBEDDING_MODEL": MODEL,
            "SEMANTIC_EMBEDDING_CACHE_DIR": INSTALLED / "model",
            "SEMANTIC_MIN_SIMILARITY": 0,
        }

    def index(self) -> None:
        run(*self.command("reindex", "--search", *(["--embeddings"] if self.with_model else [])))

    def start(self) -> Mcp:
        return Mcp(*self.command("mcp"))

    def search(self, server: Mcp, query: str, hybrid: bool) -> str:
        kind = "hybrid" if hybrid else "text"
        return server.call_for_text("search_notes", query=query, search_type=kind, output_format="json")


class Qmd(Peer):
    """By keyword only: its other modes need models of its own."""

    name = "qmd"
    embeds = False
    program = INSTALLED / "qmd" / "node_modules" / ".bin" / "qmd"

    @classmethod
    def install(cls) -> None:
        if not shutil.which("node") or int(run(["node", "--version"])[1:].split(".")[0]) < 22:
            raise SystemExit("qmd needs Node 22 or later on the PATH")
        if not cls.program.exists():
            run(["npm", "install", "--ignore-scripts", "--prefix", str(INSTALLED / "qmd"), "@tobilu/qmd@2.8.3"])

    def command(self, *arguments: str) -> tuple[list[str], dict[str, str]]:
        places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"], str(self.home))
        return [str(self.program), *arguments], {**os.environ, **places}

    def index(self) -> None:
        run(*self.command("collection", "add", str(self.vault), "--name", "vault"))

    def start(self) -> Mcp:
        return Mcp(*self.command("mcp"))

    def search(self, server: Mcp, query: str, hybrid: bool) -> str:
        return server.call_for_text("query", searches=[{"type": "lex", "query": query}], rerank=False)
