"""The docs' examples run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
WITH_EXAMPLES = [page for page in PAGES if re.search("```(sh|python)\n", page.read_text(encoding="utf-8"))]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, command):
    names = {"__name__": "__main__"}
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file := re.match(r"# (\w+\.(?:py|yaml|csv))\n", text):
            Path(file[1]).write_text(text[file.end() :], encoding="utf-8")
        elif language == "python":
            exec(text, names)
        for line in text.splitlines() if language == "sh" else ():
            words, _, target = line.partition(" > ")
            program, *arguments = shlex.split(words, comments=True)
            printed = command(*arguments)
            assert (program, printed.status) == ("rhosim", 0) and "Skipped" not in printed.out, f"{line}\n{printed}"
            if target:
                Path(target).write_text(printed.out, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
