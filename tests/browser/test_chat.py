"""Chat in the browser, with a scripted model on loopback."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from conftest import press


@pytest.fixture
def model(server):
    """Each item that is put in is the next delta of the stream, and None ends a reply."""
    script = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
            script.heard = messages[-1]["content"]
            is_summary = messages[0]["content"].startswith("Summarise")
            self.send_response(200)
            self.end_headers()
            for delta in [{"content": "They spoke of backups."}] if is_summary else iter(script.get, None):
                self.wfile.write(f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode())
            self.wfile.write(b"data: [DONE]\n\n")

    endpoint = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=endpoint.serve_forever, daemon=True).start()
    with (server.vault.parent / "home" / "config.toml").open("a") as settings:
        url = f"http://127.0.0.1:{endpoint.server_port}"
        settings.write(f'\n[assistant]\nurl = "{url}"\nmodel = "parrot"\ncontext_tokens = 8000\n')
    yield script
    endpoint.shutdown()


def replies(model, *deltas):
    for delta in deltas:
        model.put({"content": delta} if isinstance(delta, str) else {"tool_calls": [{"function": delta}]})
        model.put(None)


def ask(page, question):
    page.get_by_label("Your message").fill(question)
    page.keyboard.press("Enter")


def test_without_a_model_the_page_says_how_to_set_one(page):
    page.get_by_role("link", name="Chat").click()
    expect(page.get_by_role("alert")).to_contain_text("under [assistant], set url =")


def test_a_reply_streams_links_its_notes_and_is_on_record(page, model):
    page.goto("/chat")
    ask(page, "How long does a restore take?")
    model.put({"content": "<think>Hm</think>It takes "})
    expect(page.locator("#progress")).to_contain_text("It takes")
    replies(model, "40 minutes [[ops/Backups]]. ![x](http://localhost:9/x.png) <img src=x onerror=alert(1)>")
    expect(page.locator(".answer a").first).to_have_attribute("href", "/documents/ops/Backups.md")
    expect(page.locator(".answer :is([onerror], img[src^=http])")).to_have_count(0)

    ask(page, "Go on and on")
    press(page, "Stop")
    model.put({"content": "On"})
    expect(page.get_by_role("alert")).to_contain_text("The reply was stopped")
    press(page, "Share with the vault")
    expect(page.locator(".note")).to_contain_text("It takes 40 minutes")
    assert "/documents/conversations/" in page.url
    page.goto("/knowledge")
    page.get_by_role("link", name="chat", exact=True).last.click()
    expect(page.locator("main")).to_contain_text("How long does a restore take?")


def test_a_write_waits_across_a_restart_until_it_is_approved_or_denied(page, server, model):
    before = server.read("ops/Backups.md")
    append = [{"name": "append", "arguments": json.dumps({"note": "Backups", "text": it})} for it in ("Soon", "Monday")]
    replies(model, *append, "It is noted.")
    page.goto("/chat")
    ask(page, "Note the next drill")
    expect(page.locator(".proposal ins").last).to_contain_text("Soon")
    page.get_by_label("say why").fill("Name the day")
    press(page, "Deny")
    expect(page.locator(".proposal ins").last).to_contain_text("Monday")
    assert "Name the day" in model.heard and server.read("ops/Backups.md") == before

    server.stop()
    server.run("daemon", "stop")
    server.start(server.printed["listen"])
    page.reload()
    press(page, "Approve")
    expect(page.locator(".answer")).to_have_text("It is noted.")
    assert "Monday" in server.read("ops/Backups.md") and "Soon" not in server.read("ops/Backups.md")
    conversation = page.url.split("/")[-1].split("#")[0]
    trailers = f"Actor: Owner\nRootnote-Client: rootnote chat parrot\nRootnote-Session: {conversation}\n"
    assert trailers in server.last_commit()


def test_summarised_turns_stay_visible_and_dimmed(page, model):
    page.goto("/chat")
    for turn in range(4):
        replies(model, f"Answer {turn}. " + "word " * 700)
        ask(page, f"Question {turn}")
        expect(page.locator(".answer")).to_have_count(turn + 1)
    expect(page.locator(".summarised")).to_contain_text("Question 0")
    expect(page.locator(".summarised")).to_have_css("opacity", "0.6")
    expect(page.locator("details.card")).to_contain_text("They spoke of backups.")
