"""Headless Chromium that reaches for no network of its own accord."""

from contextlib import closing, contextmanager

from tests.support.programs import need_module, need_program

_QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
_QUIET += ["--disable-component-update", "--disable-sync"]


@contextmanager
def chromium():
    need_module("playwright")
    program = need_program("chromium")
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program, args=_QUIET)) as browser,
    ):
        yield browser
