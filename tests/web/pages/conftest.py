import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from backburn.cli.options import operator
from backburn.engine.accounts.people import add_person
from backburn.engine.accounts.signing_in import link_for
from tests.running import new_id

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser):
    contexts, problems = [], []

    def open_page(server, **options):
        contexts.append(browser.new_context(base_url=server.url, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on(
            "console",
            lambda line: "Content Security Policy" in line.text and problems.append(line.text),
        )
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def sign_in(server, open_page):
    """A browser page for a new person with these roles. Their name is its `person`."""

    def sign_in(*roles, **options):
        page, name = open_page(server, **options), f"{roles[0]}-{new_id()[:6]}"

        async def invite(engine):
            await add_person(engine, operator(), name, roles)
            return await link_for(engine, operator(), name)

        page.goto(server.with_engine(invite))
        page.person = name
        return page

    return sign_in
