"""The map of services on the page."""

import json
import random
from itertools import combinations

import pytest
from playwright.sync_api import expect

from tests.support.page import click
from tests.support.service import ingested

HOSTILE = "<img src=x onerror=alert(1)>"
CODE = 'app = FastAPI()\n\n@app.get("/orders")\ndef orders(): ...\n'
# Each arrow's two ends, and the points along it, on the screen.
ARROWS = """paths => paths.map(path => Array.from({length: 41}, (_, step) => {
    const length = path.getTotalLength();
    const {x, y} = path.getPointAtLength(length * step / 40).matrixTransform(path.getScreenCTM());
    return [x, y];
}))"""
TAPPED = """node => {
    const {x, y, width, height} = node.getBoundingClientRect();
    const at = (right, down) => document.elementFromPoint(x + width / 2 + right, y + height / 2 + down);
    return [at(0, -21), at(0, 21), at(-21, 0), at(21, 0)].map(found => node.contains(found));
}"""
BOXES = "nodes => Object.fromEntries(nodes.map(node => [node.textContent, node.getBoundingClientRect()]))"


def shop_calls():
    """A hundred services, with cycles, a hub, a pair that stands apart and ten that take part in no call."""
    pick = random.Random(1)
    names = [f"part-{number}" + "-long" * (number % 9) for number in range(86)]
    calls = {name: [names[n // 3], *pick.sample([*names[:9], "db"], 1)] for n, name in enumerate(names)}
    calls |= {"orders": ["db"], "db": [], HOSTILE: ["mail"], "mail": []}
    calls |= {f"cron-{number}": [] for number in range(10)}
    return {name: sorted(set(targets) - {name}) for name, targets in calls.items()}


CALLS = shop_calls()


@pytest.fixture
def kb(write_files):
    return ingested(write_files({"notes.txt": "Nothing is deployed yet.\n"}))


@pytest.fixture
def shop(kb):
    services = {name: {"image": "vendor/any", "depends_on": targets} for name, targets in CALLS.items()}
    services["orders"] = {"build": "orders", "depends_on": CALLS["orders"]}
    (kb / "compose.yml").write_text(json.dumps({"services": services}, indent=1))
    (kb / "orders").mkdir()
    (kb / "orders/app.py").write_text(CODE)
    ingested(kb)


def holds(box, point, margin):
    x, y = point
    return (
        box["left"] - margin < x < box["right"] + margin and box["top"] - margin < y < box["bottom"] + margin
    )


def test_the_picture_has_every_call_and_nothing_covers_a_name(page, request):
    page.get_by_role("link", name="Service map").click()
    expect(page.locator(".map-empty")).to_contain_text("istok ingest")

    request.getfixturevalue("shop")
    page.reload()
    expect(page.locator(".service")).to_have_count(90)
    expect(page.locator(".names").last.get_by_role("button")).to_have_text([f"cron-{n}" for n in range(10)])
    boxes = page.locator(".service").evaluate_all(BOXES)
    for a, b in combinations(boxes.values(), 2):
        assert (
            a["right"] < b["left"]
            or b["right"] < a["left"]
            or a["bottom"] < b["top"]
            or b["bottom"] < a["top"]
        )

    def name_at(point, margin):
        return next((name for name, box in boxes.items() if holds(box, point, margin)), None)

    arrows = page.locator(".arrow").evaluate_all(ARROWS)
    drawn = sorted((name_at(points[0], 1), name_at(points[-1], 1)) for points in arrows)
    assert drawn == sorted((source, target) for source, targets in CALLS.items() for target in targets)
    assert {name_at(point, -1) for points in arrows for point in points} == {None}

    # A drag that starts on a service moves the picture and chooses nothing.
    click(page, "Fit")
    orders = page.locator(".service", has_text="orders")
    before = orders.bounding_box()
    orders.hover()
    page.mouse.down()
    page.mouse.move(before["x"] + before["width"] / 2 + 30, before["y"] + before["height"] / 2, steps=2)
    page.mouse.up()
    assert orders.bounding_box()["x"] == pytest.approx(before["x"] + 30, abs=2)
    expect(page.locator(".map-panel h2")).to_have_count(0)
    page.keyboard.press("+")
    assert orders.bounding_box()["width"] > before["width"] * 1.2

    orders.press("Enter")
    expect(page.locator(".service")).to_have_text(["db", "orders"])
    page.get_by_label("Neighbours only").uncheck()
    expect(page.locator(".service.faded")).to_have_count(88)


def test_on_a_phone_a_service_is_found_and_leads_to_its_evidence_and_to_a_question(shop, page):
    page.goto("/#/map")
    page.locator("#language").click()
    page.set_viewport_size({"width": 360, "height": 700})
    find = page.get_by_label("Найти сервис")
    find.fill("onerror")
    find.press("Enter")
    expect(page.locator(".map-panel h2")).to_have_text(HOSTILE)
    expect(page.locator(".map img")).to_have_count(0)

    find.fill("ORDERS")
    find.press("Enter")
    expect(page.locator(".service[aria-current]")).to_be_in_viewport(ratio=1)
    expect(page.locator(".endpoints code")).to_have_text("GET /orders")
    click(page, "app.py:3")
    expect(page.locator("#evidence .supporting")).to_contain_text('@app.get("/orders")')
    page.go_back()
    expect(page.locator("#evidence")).to_be_hidden()

    click(page, "Какие эндпоинты есть в orders?")
    expect(page.locator("#question")).to_have_value("Какие эндпоинты есть в orders?")
    page.go_back()
    expect(page.locator(".map-panel h2")).to_have_text("orders")


def test_a_finger_has_44_pixels_to_hit_a_service(shop, page, browser):
    options = {"storage_state": page.context.storage_state(), "viewport": {"width": 360, "height": 700}}
    with browser.new_context(has_touch=True, **options) as context:
        phone = context.new_page()
        phone.goto(f"{page.url.partition('#')[0]}#/map/part-1-long")
        chosen = phone.locator(".service[aria-current]")
        expect(chosen).to_be_in_viewport(ratio=1)
        assert chosen.evaluate(TAPPED) == [True] * 4
