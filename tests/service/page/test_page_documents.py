from playwright.sync_api import expect

from .browsing import add, shows


def test_a_document_shows_the_words_that_cover_each_point(page, url, db):
    depot = "Drive a <forklift> 🚜 in our cold warehouse. We expect fluent Danish."
    jobs = db.create_collection("jobs", kind="document")
    jobs.insert([{"id": "Bakery", "text": "Bake bread."}, {"id": "Depot", "text": depot}])
    page.goto(f"{url}/?collection=jobs")
    add(page, "forklift", "speaks Danish")
    shows(page, "Depot", "Bakery")
    matches = jobs.search(["forklift", "speaks Danish"]).hits[0].matches
    first = page.locator(".hit").first
    expect(first.locator("mark")).to_have_text([match.stored for match in matches])
    expect(first.locator(".passages > li > bdi")).to_have_text([m.sentence for m in matches])
    first.get_by_text("Depot").click()
    expect(page.locator(".whole-text")).to_have_text(depot)
