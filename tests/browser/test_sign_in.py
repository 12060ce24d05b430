"""Second factors in a real browser, and the official MCP SDK's way through OAuth."""

import asyncio
import json
import queue
import time
from concurrent.futures import ThreadPoolExecutor

import pyotp
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from playwright.sync_api import expect

from conftest import give_passphrase, press


def sign_out_and_ask_for(page, path):
    page.goto("/account")
    press(page, "Sign out")
    page.goto(path)
    give_passphrase(page)
    expect(page.get_by_role("heading", name="One more step")).to_be_visible()


def give_code(page, code):
    page.get_by_label("Code from").fill(code)
    page.keyboard.press("Enter")


def test_an_authenticator_is_enrolled_and_each_code_serves_once(page):
    page.goto("/account/factor")
    expect(page.locator(".qr svg")).to_be_visible()
    app = pyotp.TOTP(page.locator("#key").inner_text())
    first = app.now()
    give_code(page, first)
    expect(page.get_by_role("status")).to_have_text("The second factor is added.")

    sign_out_and_ask_for(page, "/knowledge")
    assert "/sign-in" in page.request.get("/knowledge").url
    give_code(page, first)
    expect(page.get_by_role("alert")).to_contain_text("has been used already")
    give_code(page, app.at(time.time() + 30))
    page.wait_for_url("/knowledge")


def test_a_passkey_is_enrolled_and_signs_in_after_a_restart(page, server):
    devtools = page.context.new_cdp_session(page)
    devtools.send("WebAuthn.enable")
    options = {"protocol": "ctap2", "transport": "internal", "hasUserVerification": True, "isUserVerified": True}
    device = devtools.send("WebAuthn.addVirtualAuthenticator", {"options": options})
    page.goto("/account/factor")
    press(page, "Add a passkey")
    expect(page.get_by_text("for localhost")).to_be_visible()
    server.stop()
    server.start(server.printed["listen"])

    sign_out_and_ask_for(page, "/knowledge")
    devtools.send("WebAuthn.setResponseOverrideBits", {**device, "isBogusSignature": True})
    press(page, "Use a passkey")
    expect(page.get_by_role("alert")).to_contain_text("That is wrong")
    devtools.send("WebAuthn.setResponseOverrideBits", {**device, "isBogusSignature": False})
    press(page, "Use a passkey")
    page.wait_for_url("/knowledge")


@pytest.mark.parametrize("era", ["legacy", "2026-07-28"])
def test_the_official_sdk_connects_through_oauth_and_writes(page, server, era):
    opened = queue.Queue()

    async def open_url(url):
        opened.put(url)

    async def agent():
        async with Client(
            server.printed["mcp"], auth=BrowserAuth("Research app", open_url=open_url), mode=era
        ) as client:
            written = await client.call_tool("append", {"note": "Backups", "text": "The drill took 25 minutes."})
            found = await client.call_tool("search", {"query": "drill took 25 minutes"})
            return client.protocol_version, [json.loads(result.content[0].text) for result in (written, found)]

    page.context.clear_cookies()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(asyncio.run, asyncio.wait_for(agent(), 60))
        page.goto(opened.get(timeout=60))
        give_passphrase(page)
        expect(page.get_by_role("heading", level=1)).to_have_text("Connect “Research app”?")
        press(page, "Allow")
        version, (written, found) = running.result()

    assert (version == "2026-07-28") == (era != "legacy")
    assert "25 minutes" in server.read(written["path"])
    assert "Rootnote-Actor: Owner\nRootnote-Client: Research app" in server.last_commit()
    page.goto(found["results"][0]["url"])
    expect(page.locator(".note")).to_contain_text("The drill took 25 minutes.")
    page.goto("/account")
    press(page.get_by_role("listitem").filter(has_text="Research app"), "Revoke")
    expect(page.get_by_role("status")).to_have_text("It is revoked.")
    expect(page.get_by_text("Research app")).to_have_count(0)
