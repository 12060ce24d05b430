"""Reading, searching, editing and undoing, as a person does them."""

import re

from playwright.sync_api import expect

from conftest import PASSPHRASE, give_passphrase, press

SQUARE = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="40"><rect width="40" height="40"/>{}</svg>'
RUNS = "localStorage.setItem('ran', 1)"


def test_search_answers_while_typing_and_by_keyboard(page, server):
    page.goto("/documents")
    page.keyboard.press("/")
    page.keyboard.type("sourd")
    expect(page.locator(".hits a").first).to_contain_text("Sourdough")
    server.write("Tea.md", "Brew [green tea briefly](https://example.org/a), as [[Home|we]] do: `x_y`.")
    page.get_by_role("searchbox").fill("brew green")
    expect(page.locator(".hits p").first).to_have_text("Brew green tea briefly, as we do: x_y.")
    page.get_by_role("searchbox").fill("how long does it take to get our data back?")
    expect(page.locator(".hits a").first).to_contain_text("Backups")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("/documents/ops/Backups.md"))
    expect(page.locator(".backlinks")).to_contain_text("Home")
    page.get_by_role("link", name="Graph").click()
    expect(page.locator(".graph:visible")).to_contain_text("Postgres")


def test_a_note_shows_what_obsidian_would(page, server):
    server.write("square.svg", SQUARE.format(""))
    server.write("Part.md", "# Part\n\n## One\nFirst, and ![[Show]]\n\n## Two\nSecond\n\nA block ^b1\n")
    server.write(
        "Show.md",
        '---\nuses: "[[Postgres]]"\n---\n> [!warning]- Careful\n> Folded\n\n'
        "| a | b |\n|-|-|\n| [[Part#Two\\|two]] | 2 |\n\n- [x] done\n- [ ] open\n\n"
        "![[square.svg|20]] [[Not yet]] #a_tag_ %%unseen%% `[[code]]`\n\n![[Part#One]]\n\n![[Part#^b1]]\n",
    )
    page.goto("/documents/Show.md")
    note = page.locator(".note")
    expect(note.locator(".properties a")).to_have_attribute("href", "/documents/ops/Postgres.md")
    expect(note.get_by_text("Folded")).to_be_hidden()
    press(note, "Careful")
    expect(note.get_by_text("Folded")).to_be_visible()
    assert [box.is_checked() for box in note.get_by_role("checkbox").all()] == [True, False]
    expect(note.locator("img")).to_have_js_property("naturalWidth", 40)
    expect(note.locator("img")).to_have_js_property("width", 20)
    expect(note.locator(".embed")).to_contain_text(["First", "A block"])
    assert "Second" not in note.inner_text() and "unseen" not in note.inner_text()
    expect(note.locator("code")).to_have_text("[[code]]")
    expect(note.get_by_text("Not yet")).to_have_css("text-decoration-style", "dashed")
    expect(note.locator(".tag")).to_have_attribute("href", "/search?tag=a_tag_")
    expect(page.get_by_text("Open in Obsidian")).to_have_attribute("href", "obsidian://open?vault=vault&file=Show.md")
    note.locator("td a").click()
    expect(page.locator("h2:has(:target)")).to_have_text("Two")


def test_an_edit_keeps_the_bytes_it_did_not_touch_and_can_be_undone(page, server):
    before = "\ufeff\r\n# Tea\r\n\r\nGreen  \nBlack\r\nNo end"
    server.write("Tea.md", before)
    server.run("commit")
    page.goto("/edit/Tea.md")
    text = page.get_by_label("Text")
    text.fill(text.input_value().replace("Black", "**Oolong**\nWhite"))
    expect(page.locator("#preview strong")).to_have_text("Oolong")
    page.keyboard.press("Control+s")
    expect(page.get_by_role("status")).to_have_text("Saved.")
    assert server.read("Tea.md") == before.replace("Black", "**Oolong**\r\nWhite")
    assert "Rootnote-Actor: Owner\nRootnote-Client: rootnote web" in server.last_commit()

    page.goto("/")
    newest = page.get_by_role("article").first
    expect(newest.locator("del")).to_have_text("Black")
    press(newest, "Undo")
    expect(page.get_by_role("article").nth(1)).to_contain_text("Undone")
    assert server.read("Tea.md") == before
    page.goto("/edit/Tea.md")
    expect(page.locator("#restored")).to_be_hidden()


def test_a_newer_version_is_merged_or_shown_and_never_overwritten(page, server):
    server.write("Plan.md", "# Plan\n\n## When\nMonday\n\n## Where\nHall\n")
    page.goto("/edit/Plan.md")
    text = page.get_by_label("Text")
    text.fill(text.input_value().replace("Monday", "Tuesday"))
    server.agent("edit", note="Plan", edits=[{"old": "Hall", "new": "Yard"}])
    press(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved.")
    assert server.read("Plan.md") == "# Plan\n\n## When\nTuesday\n\n## Where\nYard\n"

    page.goto("/edit/Plan.md")
    text.fill(text.input_value().replace("Tuesday", "Friday"))
    server.write("Plan.md", server.read("Plan.md").replace("Tuesday", "Sunday"))
    for _ in range(2):
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("has changed since you opened it")
        assert "Friday" in text.input_value() and "Friday" not in server.read("Plan.md")
    press(page, "Keep both")
    expect(page.get_by_role("status")).to_have_text("Saved.")
    assert "Friday" in server.read("Plan.md") and "Sunday" in server.read("Plan.md")


def test_typed_text_outlasts_a_refusal_and_a_lost_sign_in(page, server):
    page.goto("/new")
    page.get_by_label("Path").fill("ops/backups")
    page.get_by_label("Text").fill("An hour's work")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("ops/Backups.md already exists")
    page.get_by_label("Path").fill("ops/Work")
    server.run("user", "passwd", "Owner", stdin=PASSPHRASE)
    press(page, "Save")
    expect(page.get_by_label("What you typed")).to_have_value("An hour's work")
    page.goto("/new")
    give_passphrase(page)
    expect(page.get_by_label("Text")).to_have_value("An hour's work")
    press(page, "Save")
    expect(page.get_by_role("status")).to_have_text("Saved.")
    assert server.read("ops/Work.md") == "An hour's work\n"


def test_confirm_and_review_take_one_click(page, server):
    server.write(".rootnote/config.toml", '[rings]\nrules = ["rules"]\n')
    server.agent("create_note", title="Tone", path="rules/Tone.md", text="Answer briefly.")
    section = server.agent("append", note="Backups", text="The drill took 25 minutes.")["section"]
    page.goto("/")
    change = page.get_by_role("article").filter(has_text="25 minutes")
    press(change, "Confirm")
    expect(change).to_contain_text("Confirmed")
    outline = server.run("read", "Backups")["outline"]
    assert [(it["id"], it["checked_by"]) for it in outline if it["checked"] == "human"] == [(section, "Owner")]
    press(page.get_by_role("article").filter(has_text="Answer briefly."), "Accept")
    expect(page.get_by_role("status")).to_contain_text("The answer is written.")
    assert "Answer briefly." in server.read("rules/Tone.md")


def test_nothing_in_the_vault_runs_or_loads_from_elsewhere(browser, page, server):
    name = f'"><img src=x onerror="{RUNS}">'
    server.write("run.svg", SQUARE.format(f"<script>{RUNS}</script>"))
    server.write("run.html", f"<script>{RUNS}</script>")
    server.write("run.js", RUNS)
    server.write(
        f"{name}.md",
        f"---\ntitle: <script>{RUNS}</script>\nurl: javascript:{RUNS}\n---\n<script src=run.js></script>\n\n"
        f"{name} [[Home|{name}]] [a](javascript:{RUNS}) <a href='data:text/html,x'>b</a> ![[run.svg]]\n\n"
        "![c](http://localhost:9/c.png) <img src='/\\localhost:9/d.png'> <img src='/\t/localhost:9/e.png'>\n\n"
        "<iframe src=run.html></iframe> <form id=editor action=/undo><button>Go</button></form> marmalade\n",
    )
    server.run("commit")
    # Without the policy, so that the pages are shown to be safe by themselves.
    context = browser.new_context(base_url=server.url, bypass_csp=True, storage_state=page.context.storage_state())
    bare, requested = context.new_page(), []
    context.route(lambda url: not url.startswith(server.url), lambda it: (requested.append(it.request.url), it.abort()))
    for path in ["/", "/knowledge", "/graph/Home.md", "/documents", "/search?q=marmalade"]:
        bare.goto(path)
    bare.locator(".hits a").first.click()
    expect(bare.locator(".note")).to_contain_text("marmalade")
    expect(bare.locator(".note :is(script, iframe, form, [onerror], [href^=javascript], [href^=data])")).to_have_count(
        0
    )
    bare.get_by_role("link", name="Edit").click()
    expect(bare.locator("#preview")).to_contain_text("marmalade")
    assert bare.evaluate("localStorage.length") == 0 and requested == []

    page.goto("/documents/run.svg")
    page.goto("/")
    with page.expect_download():
        page.evaluate("location = '/documents/run.html'")
    page.goto("/")
    assert page.evaluate("localStorage.length") == 0


def test_no_page_is_wider_than_a_phone(page, server):
    server.agent("append", note="Backups", text="x" * 300 + "\n\n```\n" + "long " * 60 + "\n```")
    page.set_viewport_size({"width": 360, "height": 740})
    notes = [f"/{part}/ops/Backups.md" for part in ("documents", "edit", "graph")]
    for path in [
        "/",
        "/documents",
        "/search?q=backups",
        "/knowledge",
        "/records",
        "/account",
        "/account/factor",
        "/admin",
        *notes,
    ]:
        assert page.goto(path).ok and page.evaluate("document.documentElement.scrollWidth") <= 360, path
