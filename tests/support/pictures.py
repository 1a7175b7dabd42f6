"""Draw the manual's pictures of pull request comments, from the Markdown that its pages show. `make docs` runs this."""

import re
import shutil
import sys

from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from tests.support.toolbox import ROOT

DOCS = ROOT / "docs"
PICTURES = {"chart-comment.png": DOCS / "ci.md", "gitops-comment.png": DOCS / "guide" / "gitops.md"}
MARKDOWN_REPORT = re.compile(r"^\$ driftcheck [^\n]*--format markdown\n(.*?)^````$", re.S | re.M)
STYLE = """
body { margin: 0; font: 14px/1.5 sans-serif; color: #1f2328; }
article { width: 760px; border: 1px solid #d1d9e0; border-radius: 6px; overflow: hidden; }
header { padding: 8px 16px; background: #f6f8fa; border-bottom: 1px solid #d1d9e0; color: #59636e; }
main { padding: 0 16px; }
code { font: 12px monospace; background: #eff1f3; border-radius: 4px; padding: 2px 4px; }
pre { background: #eff1f3; border-radius: 6px; padding: 12px; white-space: pre-wrap; }
.task { list-style: none; text-indent: -24px; }
table { border-collapse: collapse; }
th, td { border: 1px solid #d1d9e0; padding: 6px 12px; }
"""


def draw_pictures():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        sys.exit("The pictures were not drawn again: install chromium or google-chrome.")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"]).new_page()
        for name, source in PICTURES.items():
            (report,) = MARKDOWN_REPORT.findall(source.read_text())
            comment = MarkdownIt("commonmark").enable("table").render(report)
            # GitHub draws a task list's brackets as boxes.
            for mark, state in (("x", "checked"), (" ", "")):
                comment = comment.replace(f"<li>[{mark}]", f'<li class="task"><input type="checkbox" {state}>')
            page.set_content(
                f"<style>{STYLE}</style><article><header>Pull request comment (rendered locally)</header>"
                f"<main>{comment}</main></article>"
            )
            page.locator("article").screenshot(path=DOCS / "images" / name)


if __name__ == "__main__":
    draw_pictures()
