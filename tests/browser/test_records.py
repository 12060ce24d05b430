"""Tables, forms and views, on the lab example."""

import shutil

import pytest
from playwright.sync_api import expect

from conftest import PROJECT, press

RYE = "samples/rye-day-3.md"


@pytest.fixture(autouse=True)
def lab(server):
    shutil.copytree(PROJECT / "examples" / "lab", server.vault, dirs_exist_ok=True)
    server.run("commit")


def test_a_type_has_a_sortable_table_and_a_form_that_keeps_what_was_typed(page, server):
    page.get_by_role("link", name="Records").click()
    page.get_by_role("link", name="sample", exact=True).click()
    page.get_by_role("link", name="New record").click()
    page.get_by_label("Title").fill("<b>Oat</b>")
    page.get_by_label("code").fill("S-001")
    page.get_by_label("volume").fill("3")
    page.get_by_label("experiment").fill("Starter cultures")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("unique = true")
    expect(page.get_by_label("volume")).to_have_value("3")
    page.get_by_label("code").fill("007")
    press(page, "Save")
    titles = page.locator("tbody th")
    page.get_by_role("link", name="volume").click()
    expect(titles).to_have_text(["Spelt, day 5", "<b>Oat</b>", "Rye, day 3"])
    page.get_by_role("link", name="volume").click()
    expect(titles).to_have_text(["Rye, day 3", "<b>Oat</b>", "Spelt, day 5"])
    page.get_by_label("Filter").fill("volume<5; code=007")
    page.keyboard.press("Enter")
    expect(titles).to_have_text(["<b>Oat</b>"])
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_form_writes_only_what_was_changed_in_it(page, server):
    before = server.read(RYE).replace("2026-09-03", "sometime").replace("stored", "STORED  # checked")
    server.write(RYE, before)
    server.run("commit")
    page.goto(f"/record/{RYE}")
    expect(page.locator(".notice")).to_contain_text("not a date")
    page.get_by_label("volume").fill("11")
    server.agent("set_fields", note=RYE, fields={"code": "S-9"})
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved.")
    assert server.read(RYE) == before.replace("volume: 12", "volume: 11").replace("S-001", "S-9")

    page.get_by_label("Edit Rye").click()
    expect(page.locator("li ins").first).to_have_text("11")
    page.get_by_label("volume").fill("10")
    server.agent("set_fields", note=RYE, fields={"volume": 5})
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("volume")
    assert "volume: 5" in server.read(RYE)


def test_a_view_is_shown_before_it_is_approved_and_then_takes_parameters(page):
    page.goto("/views/running-low")
    expect(page.locator("pre")).to_contain_text("SELECT")
    expect(page.locator("table")).to_have_count(0)
    press(page, "Approve")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_label("below").fill("20")
    press(page, "Run")
    expect(page.locator("tbody tr")).to_have_count(2)
