import shutil
import socket
import subprocess
import time
from contextlib import ExitStack

import firefox
import httpx
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import chebycf
from chebycf.data.generated import shop_log

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)

TEAPOT, SOAP = "Blue willow teapot", "Fig soap"
PREFIX = "/shop/lists/"
NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        location {prefix} {{ proxy_pass {server}; }}
        location / {{ return 404; }}
    }}
}}
"""


def program(name):
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    assert path, f"These tests need {name} on PATH."
    return path


@pytest.fixture(scope="module")
def model():
    """A ranker that answers every question: its log has times, baskets and repeats, and its items have attributes."""
    rng, log = np.random.default_rng(0), shop_log().to_pandas()
    log = log[log["customer"].isin(log["customer"].unique()[:300])]
    log = pd.concat([log, log.sample(frac=0.3, random_state=0)], ignore_index=True)
    log["time"] = 1_700_000_000 + 30 * 86_400 * rng.integers(0, 4, len(log))
    items = pd.Series(log["product"].unique())
    catalogue = pd.DataFrame({"item_id": items, "style": items.str.split().str[0], "price": items.str.len()})
    makers = [f"Maker {place % 70}" for place in items.index]
    return chebycf.fit(log, catalogue=catalogue.assign(fragile=items.index % 2 == 0, maker=makers))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-background-networking"])


@pytest.fixture
def open_url(browser):
    """Open a page. It may load nothing from outside `root`, and its scripts may not fail."""
    faults = []

    def open_url(root, path="", **options):
        page = stack.enter_context(browser.new_page(**options))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith((root, "data:")) or faults.append(request.url))
        page.goto(root + path)
        return page

    with ExitStack() as stack:
        yield open_url
    assert not faults


@pytest.fixture
def visit(open_url, client_of):
    return lambda model, path="", **options: open_url(str(client_of(model).base_url.join("/")), path, **options)


@pytest.fixture(scope="module")
def behind_nginx(client_of, model, key, tmp_path_factory):
    """The URL under which nginx passes requests on to a server that has a key."""
    folder = tmp_path_factory.mktemp("nginx")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, server = free.getsockname()[1], client_of(model, key).base_url.join("/")
    (folder / "nginx.conf").write_text(NGINX.format(port=port, prefix=PREFIX, server=server))
    with subprocess.Popen([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
        while not (folder / "nginx.pid").exists():  # It is written once the port is open.
            assert nginx.poll() is None
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}{PREFIX}"
        nginx.kill()


def panel(page, title):
    return page.get_by_role("region", name=title)


def match(page, query):
    page.locator("#search").fill(query)
    return page.locator(".match", has_text=query).first


def expect_list(page, title, frame, column="item_id"):
    names = frame["title"].fillna(frame[column]) if "title" in frame else frame[column]
    assert len(names)
    expect(panel(page, title).locator("a .name")).to_have_text([str(name) for name in names[:8]])


def expect_basket(page, model, basket, **options):
    expect(page.locator(".chip")).to_have_text([str(item) for item in basket])
    expect_list(page, "Recommended", model.recommend_for(basket, **options))


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(120):
        if target.evaluate("node => node === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {target}")


def test_each_view_behind_a_proxy_with_the_key(open_url, behind_nginx, model, key):
    page, user = open_url(behind_nginx), model.user_ids[0]
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#problem")).to_have_text("That is not this server's key.")
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    match(page, TEAPOT).click()
    expect_basket(page, model, [TEAPOT])
    expect(page.locator("#problem")).to_be_hidden()

    page.get_by_role("link", name="Item", exact=True).click()
    expect(page.get_by_text("Choose an item")).to_be_visible()
    match(page, SOAP).click()
    expect_list(page, "Alternatives", model.similar_items([SOAP]))
    expect_list(page, "Goes with", model.bought_together([SOAP]))
    expect_list(page, "Audience", model.audience([SOAP]), "user_id")

    page.get_by_role("link", name="Customer", exact=True).click()
    expect(page.get_by_label("Find customers")).to_be_visible()
    match(page, str(user)).click()
    expect_list(page, "New picks", model.recommend([user]))
    expect_list(page, "Buy again", again := model.recommend_again([user], n=1000))
    expect(panel(page, "History").locator(".name")).to_have_count(len(again))
    assert set(panel(page, "History").locator(".name").all_inner_texts()) == set(again["item_id"])
    assert key not in page.url


def test_each_view_in_firefox_behind_a_proxy_with_the_key(behind_nginx, model, key, tmp_path):
    user = model.user_ids[0]
    with firefox.started(program("firefox-esr"), tmp_path) as browser:

        def expect_names(title, ids):
            browser.expect(f"[aria-label='{title}'] a .name", ids[:8])

        browser.visit(f"{behind_nginx}#item={SOAP}&user={user}")
        browser.click("#unlock:not([hidden]) input")
        browser.type(key + firefox.ENTER)
        expect_names("Recommended", model.recommend_for([])["item_id"])
        browser.type(TEAPOT)
        browser.expect(".match", [TEAPOT])
        browser.click(".match")
        expect_names("Recommended", model.recommend_for([TEAPOT])["item_id"])
        browser.expect(".why .total :first-child", ["Score"] * 8)
        browser.click("[data-view=item]")
        expect_names("Alternatives", model.similar_items([SOAP])["item_id"])
        expect_names("Audience", model.audience([SOAP])["user_id"])
        browser.click("[data-view=customer]")
        expect_names("Buy again", model.recommend_again([user])["item_id"])
        browser.expect("legend", model.catalogue.attributes)


def test_every_example_of_the_docs_works_behind_a_proxy_with_the_key(open_url, behind_nginx, key):
    document = httpx.get(behind_nginx + "openapi.json", trust_env=False)
    assert "willow" not in document.text
    page = open_url(behind_nginx, "docs")
    page.locator(".btn.authorize").click()
    page.locator(".modal-ux input").fill(key)
    page.locator(".modal-ux .authorize").click()
    expect(page.locator(".btn.authorize.locked")).to_be_visible()
    for path, operations in document.json()["paths"].items():
        for method in operations:
            block = page.locator(f".opblock-{method}", has=page.locator(f"[data-path='{path}']"))
            block.locator(".opblock-summary-control").dispatch_event("click")
            block.locator(".try-out__btn").dispatch_event("click")
            with page.expect_response(f"{behind_nginx}{path[1:]}*") as answered:
                block.locator(".execute").dispatch_event("click")
            response = answered.value
            assert (response.request.method, response.status) == (method.upper(), 200), response.text()
            if path != "/metrics":
                assert response.json().get("items", True), path
                assert "warnings" not in response.json()
                assert '"source":"popular"' not in response.text() or path == "/explain"
            block.locator(".opblock-summary-control").dispatch_event("click")


def test_a_basket_outlives_a_reload_and_back_undoes_a_step(visit, model):
    page = visit(model)
    expect(page.get_by_text("Popular with everyone.")).to_have_count(8)
    match(page, TEAPOT).click()
    match(page, SOAP).click()
    expect_basket(page, model, [TEAPOT, SOAP])
    page.reload()
    page.get_by_label(f"Remove {TEAPOT}").click()
    expect_basket(page, model, [SOAP])
    page.go_back()
    expect_basket(page, model, [TEAPOT, SOAP])
    page.get_by_text("Empty it").click()
    expect_basket(page, model, [])


def test_a_double_click_lands_once(visit, model):
    page = visit(model)
    match(page, TEAPOT).dblclick()
    match(page, SOAP).click()
    expect_basket(page, model, [TEAPOT, SOAP])
    page.locator(".chip").first.click()
    expect_basket(page, model, [SOAP])
    page.mouse.down(click_count=2)  # The other chip has slid under the pointer.
    page.mouse.up(click_count=2)
    assert page.url.endswith("basket=Fig+soap")


@pytest.mark.parametrize("method", ["ranker", "filter"])
def test_a_reason_is_a_sentence_that_opens_on_the_parts(visit, model, shop_model, method):
    model, basket = (model if method == "ranker" else shop_model), [TEAPOT, SOAP, *model.item_ids[:5]]
    page = visit(model, "#" + str(httpx.QueryParams(basket=basket)))
    best = model.recommend_for(basket).iloc[0]
    parts = model.explain_for(basket, best["item_id"])
    cause = parts[parts["item_id"] != best["item_id"]].nlargest(1, "contribution")["item_id"].item()
    why = page.locator(".why").first
    expect(why.locator("summary")).to_contain_text(f"you have {cause}")
    why.locator("summary").click()
    amounts = [float(text) for text in why.locator(".amount").all_inner_texts()]
    assert sum(amounts) == pytest.approx(best["score"], rel=0.02)


def test_filters_hold_in_every_view_and_in_the_link(visit, model):
    page, user = visit(model, f"#basket={TEAPOT}&item={SOAP}&user={model.user_ids[0]}"), model.user_ids[0]
    page.get_by_label("fragile", exact=True).select_option(index=1)
    fragile = page.get_by_label("fragile", exact=True).input_value().startswith("Yes")
    page.get_by_label("price to").fill("18")
    page.keyboard.press("Enter")
    where = {"fragile": fragile, "price": {"max": 18}}
    expect_basket(page, model, [TEAPOT], where=where)
    page.reload()
    expect(page.get_by_label("price to")).to_have_value("18")
    page.get_by_role("link", name="Item", exact=True).click()
    expect_list(page, "Alternatives", model.similar_items([SOAP], where=where))
    page.get_by_text("Clear the filters").click()
    expect_list(page, "Alternatives", model.similar_items([SOAP]))
    page.get_by_role("link", name="Customer", exact=True).click()
    page.get_by_label("maker", exact=True).fill("Maker 69")
    page.keyboard.press("Enter")
    expect_list(page, "New picks", model.recommend([user], where={"maker": "Maker 69"}))


def test_what_the_model_cannot_answer_shows_the_servers_message(visit, client_of, shop_model):
    page = visit(shop_model, f"#view=item&item={SOAP}&user=nobody&basket=gone&where={{cut")
    refusal = client_of(shop_model).get("/together", params={"item": SOAP}).json()["detail"]
    expect(panel(page, "Goes with").get_by_role("alert")).to_have_text(refusal)
    expect_list(page, "Alternatives", shop_model.similar_items([SOAP]))
    page.get_by_role("link", name="Customer", exact=True).click()
    expect(panel(page, "History").get_by_role("alert")).to_contain_text("nobody")
    page.get_by_role("link", name="Basket", exact=True).click()
    expect(page.locator(".chip")).to_have_text(["gone (unknown to this model)"])


def test_a_slow_late_or_failed_answer_leaves_no_stale_list(visit, model):
    page = visit(model)
    expect_basket(page, model, [])
    listing = panel(page, "Recommended")
    # The answer is held inside the page, where it has arrived and can no longer be cancelled.
    page.evaluate("""() => {
        const real = fetch;
        window.fetch = async (path, options) => {
            if (path !== "recommend") return real(path, options);
            window.fetch = real;
            const answer = await (await real(path, { ...options, signal: null })).json();
            return { ok: true, json: () => new Promise((resume) => (window.release = () => resume(answer))) };
        };
    }""")
    match(page, TEAPOT).click()
    expect(listing).to_have_text("RecommendedLoading…")
    match(page, SOAP).click()
    expect_basket(page, model, [TEAPOT, SOAP])
    page.evaluate("release()")
    expect_basket(page, model, [TEAPOT, SOAP])

    page.route("**/recommend", lambda route: route.abort(), times=1)
    page.get_by_label(f"Remove {TEAPOT}").click()
    expect(listing).to_have_text("RecommendedThe server cannot be reached.Try again")
    page.get_by_text("Try again").click()
    expect_basket(page, model, [SOAP])


def test_the_page_follows_a_refused_and_a_replaced_model(open_url, start_command, chain_model, shop_model):
    command = start_command(chain_model)
    page = open_url(f"http://127.0.0.1:{command.port}/")
    expect_basket(page, chain_model, [])
    command.model_file.write_bytes(b"no model")
    expect(page.locator("#problem")).to_contain_text("refused")
    expect(page.locator("#problem")).to_contain_text(command.model_file.name)
    shop_model.save(command.model_file)
    expect(page.locator("#summary")).to_contain_text(f"{len(shop_model.item_ids):,} items")
    expect(page.get_by_role("status")).to_contain_text("replaced")
    expect(page.locator("#problem")).to_be_hidden()
    expect_basket(page, shop_model, [])


def test_the_keyboard_alone_will_do(visit, model):
    page = visit(model)

    def press(target):
        tab_to(page, target)
        page.keyboard.press("Enter")

    tab_to(page, page.get_by_label("Find items"))
    page.keyboard.type(TEAPOT)
    expect(page.locator(".match")).to_have_count(1)
    press(page.locator(".match"))
    expect_basket(page, model, [TEAPOT])
    press(page.locator(".why summary").first)
    expect(page.locator(".parts").first).to_be_visible()
    second = model.recommend_for([TEAPOT])["item_id"][1]
    press(page.get_by_label(f"Add {second} to the basket"))
    expect(page.locator("#view")).to_be_focused()
    press(page.get_by_label(f"Remove {TEAPOT}"))
    expect_basket(page, model, [second])
    press(panel(page, "Recommended").get_by_role("link").first)
    user = model.audience(model.recommend_for([second])["item_id"][:1])["user_id"][0]
    press(panel(page, "Audience").get_by_role("link").first)
    expect_list(page, "New picks", model.recommend([user]))


@pytest.mark.parametrize("view", ["customer", "item", "basket"])
def test_a_phone_shows_one_whole_column(visit, model, view):
    link = f"#view={view}&user={model.user_ids[0]}&item={SOAP}&basket={TEAPOT}&basket={'x' * 200}"
    page = visit(model, link, viewport={"width": 390, "height": 844})
    expect(page.locator("ol").first).to_be_visible()
    expect(page.locator(".loading")).to_have_count(0)
    boxes = [each.bounding_box() for each in page.locator("main .panel").all()]
    assert {(box["x"], box["width"]) for box in boxes} == {(12, 366)}
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_markup_in_titles_and_ids_stays_text(visit, titled_model):
    page, basket = visit(titled_model), ["007", "<b>untitled</b>", "a&b=c#d"]
    for item in basket:
        match(page, item).click()
    page.reload()
    chips = ["<img src=x onerror=\"document.title='run'\"> Teapot", "<b>untitled</b>", "Crème brûlée DISH (50%)"]
    expect(page.locator(".chip")).to_have_text(chips)
    expect_list(page, "Recommended", titled_model.recommend_for(basket))
    expect(page.locator(".why").first).to_contain_text(chips[0])
    assert page.locator("main :is(img, script, b)").count() == 0
    assert page.title() == "chebycf"


def test_an_id_above_two_to_the_53_is_not_rounded(visit, large_id_model):
    page = visit(large_id_model)
    match(page, str(2**53 + 1)).click()
    expect_basket(page, large_id_model, [2**53 + 1])
