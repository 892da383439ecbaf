import re

from playwright.sync_api import expect

import enfold
from live import service

from .browsing import HTML, agree, enter_key, press, says, shows


def test_the_operator_makes_a_key_that_shows_one_customers_sets(page, tmp_path):
    with service(tmp_path, api_key="full") as url, enfold.connect(url, key="full") as db:
        db.create_collection("other")
        db.create_collection("recipes").insert(
            {"id": name, "elements": ["a"], "metadata": {"tenant": name}} for name in ("x", "y")
        )
        page.goto(f"{url}/?collection=recipes&element=a")
        enter_key(page, "full")
        says(page, "open-key", "Operator's key")
        press(page, "Keys")
        press(page, "New key")
        dialog = page.locator("#keys-dialog")
        dialog.get_by_label("Name", exact=True).fill(HTML)
        dialog.get_by_label("Only these collections").fill("recipes, x-*")
        dialog.get_by_label("this filter").fill("tenant=x")
        dialog.get_by_label("Expires").fill("2999-01-02T03:04")
        press(page, "Make the key")
        says(page, "keys-dialog", "Write the filter as JSON")
        dialog.get_by_label("this filter").fill('{"tenant": "x"}')
        press(page, "Make the key")
        secret = dialog.get_by_label("Copy it now").input_value()
        press(page, "Done")
        says(
            page, "keys-dialog", 'Reads the sets that pass {"tenant":"x"} in recipes, x-*. Expires'
        )
        [stored] = db.keys()
        assert (stored.name, stored.expires.year) == (HTML, 2999) and secret not in page.content()

        press(page, "Close")
        page.locator("#open-key").click()
        enter_key(page, secret)
        says(page, "open-key", "Scoped read key: <img")
        shows(page, "x")
        expect(page.locator("#collection option")).to_have_count(1)
        expect(page.locator("#open-keys")).to_be_hidden()

        page.locator("#open-key").click()
        says(page, "key-in-use", f"You are using the key “{HTML}”")
        enter_key(page, "full")
        press(page, "Keys")
        press(page, "Delete the key")
        agree(page, "Delete the key")
        says(page, "keys-dialog", "There are none yet")
        assert db.keys() == []

        press(page, "Close")
        page.locator("#open-key").click()
        press(page, "Forget the key")
        expect(page.locator("#collection option")).to_have_count(0)
        press(page, "Cancel")
        says(page, "start", "This service needs a key")
        assert not {"other", "tenant", "Authorization"} & set(re.findall(r"\w+", page.content()))
