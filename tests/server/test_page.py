import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import chebycf
from chebycf.data.generated import shop_log

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    assert shutil.which("chromium"), "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, client_of):
    """Open a model's page. It may load nothing from elsewhere, and its scripts may not fail."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))

    def visit(model, key=None, path="/"):
        url = client_of(model, key).base_url
        page.route(lambda other: not other.startswith(str(url)), lambda route: (faults.append(route), route.abort()))
        page.goto(str(url.join(path)))
        return page

    yield visit
    page.close()
    assert not faults


def add(page, query):
    page.get_by_label("Find items").fill(query)
    expect(page.locator(".match")).to_have_count(1)
    page.locator(".match", has_text=query).click()


def expect_list(page, frame):
    names = frame["title"].fillna(frame["item_id"]) if "title" in frame else frame["item_id"]
    expect(page.locator(".what .name")).to_have_text([str(name) for name in names[:8]])


def test_a_basket_brings_the_models_list_and_its_reasons(visit, shop_model):
    page = visit(shop_model)
    expect(page.get_by_text("Popular with everyone")).to_have_count(8)
    basket = ["Blue willow teapot", "Blue willow saucer", "Fig soap", "Road pump"]
    for item in basket:
        add(page, item)
    expected = shop_model.recommend_for(basket)
    expect_list(page, expected)
    first = page.locator("#recommendations > li").first
    largest = shop_model.explain_for(basket, expected["item_id"][0])["item_id"][:2]
    expect(first.locator(".why .name")).to_have_text([*largest, "2 smaller parts"])
    amounts = [float(text.replace("\N{MINUS SIGN}", "-")) for text in first.locator(".amount").all_inner_texts()]
    assert sum(amounts) == pytest.approx(expected["score"][0], rel=0.02)

    first.get_by_role("button").click()
    page.locator(".chip", has_text=basket[0]).click()
    expect_list(page, shop_model.recommend_for([*basket[1:], expected["item_id"][0]]))
    page.get_by_text("Empty it").click()
    expect_list(page, shop_model.recommend_for([]))


def test_the_rankers_part_for_popularity_is_a_reason_of_its_own(visit, shop_model):
    model, basket = chebycf.fit(shop_model.events), ["Blue willow teapot"]
    page = visit(model)
    add(page, basket[0])
    expect_list(page, expected := model.recommend_for(basket))
    first = page.locator("#recommendations > li").first
    expect(first.locator(".why .general .name")).to_have_text(["Popular, whatever the basket"])
    amounts = [float(text.replace("\N{MINUS SIGN}", "-")) for text in first.locator(".amount").all_inner_texts()]
    assert sum(amounts) == pytest.approx(expected["score"][0], rel=0.02)


def test_a_trending_term_is_a_reason_of_its_own(visit):
    events = shop_log().to_pandas()
    events["time"] = np.random.default_rng(0).integers(1_600_000_000, 1_630_000_000, len(events))
    model = chebycf.fit(events, chebycf.ExtendedChebyCF(eta=32, trend_half_life=0.05, trending=0.5)).compile(100)
    page = visit(model)
    add(page, "Fig soap")
    expected = model.recommend_for(["Fig soap"])
    expect_list(page, expected)
    first = page.locator("#recommendations > li").first
    expect(first.locator(".why .name")).to_have_text(["Fig soap", "Trending now, whatever the basket"])
    amounts = [float(text) for text in first.locator(".amount").all_inner_texts()]
    assert amounts == pytest.approx(list(model.explain_for(["Fig soap"], expected["item_id"][0])["contribution"]), 0.02)
    assert sum(amounts) == pytest.approx(expected["score"][0], rel=0.02)


def test_markup_in_titles_and_ids_stays_text(visit, titled_model):
    page = visit(titled_model)
    add(page, "007")
    add(page, "untitled")
    expect_list(page, titled_model.recommend_for(["007", "<b>untitled</b>"]))
    chips = ["<img src=x onerror=\"document.title='run'\"> Teapot", "<b>untitled</b>"]
    expect(page.locator(".chip")).to_have_text(chips)
    expect(page.locator(".why").first).to_contain_text(chips[0])
    assert page.locator("main :is(img, script, b)").count() == 0
    assert page.title() == "chebycf"


def test_an_id_above_two_to_the_53_is_not_rounded(visit, large_id_model):
    page = visit(large_id_model)
    add(page, str(2**53 + 1))
    expect(page.locator(".chip")).to_have_text([str(2**53 + 1)])
    expect_list(page, large_id_model.recommend_for([2**53 + 1]))


def test_the_page_asks_for_the_key(visit, chain_model, key):
    page = visit(chain_model, key)
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That is not this server's key.")
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    expect_list(page, chain_model.recommend_for([]))
    expect(page.get_by_role("alert")).to_be_hidden()
    assert key not in page.url


def test_the_api_docs_work_with_the_key(visit, chain_model, key):
    page = visit(chain_model, key, "/docs")
    page.locator(".btn.authorize").click()
    page.locator(".modal-ux input").fill(key)
    page.locator(".modal-ux .authorize").click()
    page.locator(".modal-ux .btn-done").click()
    page.locator("[data-path='/info']").click()
    page.get_by_text("Try it out").click()
    with page.expect_response("**/info") as answered:
        page.get_by_text("Execute").click()
    assert answered.value.json()["model"]["items"] == len(chain_model.item_ids)
