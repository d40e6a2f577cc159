"""Reading the sources on the page: exact search, whole files, their tree and their symbols."""

from playwright.sync_api import expect

from tests.support.page import click, send
from tests.support.service import ingested


def grep(page, how, pattern):
    page.locator(".modes").get_by_text("Search").click()
    page.locator("#matching").get_by_text(how).click()
    send(page, pattern)


def test_a_match_opens_its_file_from_which_symbols_and_the_tree_lead_on(page, write_files):
    code = {
        "shop/fees.py": "def fee(total):\n    return total * 0.02\n",
        "shop/orders.py": 'from fees import fee\n\n\ndef price(total):\n    return fee(total), "<b>"\n',
    }
    ingested(write_files(code))
    grep(page, "Regex", "return fee(")
    expect(page.locator("#grep .error")).to_contain_text("not valid")
    send(page, r"return f\w+")
    page.locator("#grep mark", has_text="return fee").click()
    expect(page.locator("#evidence .number")).to_have_text(["1", "2", "3", "4", "5"])
    expect(page.locator(".supporting .is-string")).to_have_text(['"', "<b>", '"'])

    page.locator(".supporting").get_by_text("fee", exact=True).click()
    expect(page.locator("#evidence-uses h3")).to_have_text(["fee", "Definitions: 1", "Uses: 2"])
    page.get_by_role("button", name="def fee(total):").click()
    expect(page.locator(".supporting")).to_have_text("1def fee(total):")

    click(page, "The source's files")
    expect(page.locator("#evidence-tree [aria-current]")).to_have_text("fees.py")
    click(page, "ops")
    click(page, "deploy.md")
    expect(page.locator("#evidence-text")).to_contain_text("make release")
    click(page, "Back")
    expect(page.locator("#evidence-title")).to_contain_text("fees.py")


def test_a_long_file_opens_around_its_line_and_gives_the_rest_in_parts(page, write_files):
    lines = [f"Entry {number} " + "filler " * 150 for number in range(1, 201)]
    ingested(write_files({"long.txt": "\n".join(lines)}))
    grep(page, "Exact", "entry 100 ")
    page.locator("#grep mark").click()
    expect(page.locator(".supporting")).to_be_in_viewport()
    assert page.locator("#evidence .line").count() < len(lines)
    while (more := page.locator("#evidence-text .more:visible")).count():
        count = page.locator("#evidence .line").count()
        more.first.click()
        expect(page.locator("#evidence .line")).not_to_have_count(count)
    assert page.locator("#evidence .number").all_inner_texts() == [str(number) for number in range(1, 201)]
