"""A server on a copy of the example vault, and a headless Chromium, for each test."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

PROJECT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("ROOTNOTE_BINARY") or PROJECT / "target" / "debug" / "rootnote"
PASSPHRASE = "four quite random words"


class Server:
    def __init__(self, folder):
        self.vault = Path(shutil.copytree(PROJECT / "examples" / "vault", folder / "vault"))
        (folder / ".gitconfig").write_text("[user]\nname = Git user\nemail = user@example.org\n")
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "ROOTNOTE_HOME": str(folder / "home"),
            "ROOTNOTE_VAULT": str(self.vault),
            "ROOTNOTE_MODEL_DIR": str(PROJECT / "target" / "tmp" / "models"),
            "ROOTNOTE_OFFLINE": "1",
        }
        self.run("init")
        self.start("127.0.0.1:0")

    def start(self, listen):
        command = [BINARY, "--json", "serve", "--listen", listen]
        self.process = subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE)
        self.printed = json.loads(self.process.stdout.readline())
        self.url = self.printed["url"]

    def stop(self):
        self.process.terminate()
        self.process.communicate()

    def run(self, *arguments, stdin=""):
        command = [BINARY, "--json", *arguments]
        done = subprocess.run(command, env=self.environment, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def agent(self, tool, **arguments):
        return self.run("call", tool, json.dumps(arguments))

    def write(self, path, content):
        (self.vault / path).write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, path):
        return (self.vault / path).read_bytes().decode()

    def last_commit(self):
        return subprocess.check_output(["git", "log", "-1", "--format=%B"], cwd=self.vault, text=True)


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path)
    yield server
    server.stop()
    server.run("daemon", "stop")


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "these tests need Chromium on the PATH"
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def stranger(browser, server):
    """A page that has not signed in. A script's error fails the test."""
    context, errors = browser.new_context(base_url=server.url), []
    page = context.new_page()
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert not errors


@pytest.fixture
def page(stranger, server):
    """A page that has made the first account, through the printed link."""
    stranger.goto(server.printed["setup"])
    give_passphrase(stranger)
    stranger.wait_for_url("/")
    return stranger


def give_passphrase(page):
    page.get_by_label("Name").fill("Owner")
    page.get_by_label("Passphrase").fill(PASSPHRASE)
    page.keyboard.press("Enter")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()
