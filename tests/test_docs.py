"""The docs' examples run, and their links lead somewhere."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import ROOT, needs_r

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
WITH_EXAMPLES = [page for page in PAGES if re.search("```(sh|python)\n", page.read_text(encoding="utf-8"))]


def with_its_needs(page):
    return pytest.param(page, marks=[needs_r] if "```r\n# " in page.read_text(encoding="utf-8") else [])


@pytest.mark.parametrize("page", list(map(with_its_needs, WITH_EXAMPLES)), ids=lambda page: page.name)
def test_the_examples_run(page, command):
    names = {"__name__": "__main__"}
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file := re.match(r"# (\w+\.(?:py|R|yaml|csv))\n", text):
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


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_zsh_reads_each_command_as_bash_does(page):
    text = page.read_text(encoding="utf-8")
    lines = [
        line for language, block in BLOCK.findall(text) if language in ("sh", "console") for line in block.splitlines()
    ]
    lines += re.findall(r"`((?:rhosim |make |pip |--\w)[^`]*)`", BLOCK.sub("", text))
    commands = [" ".join(line.split()).removeprefix("$ ").partition(" #")[0].partition(" > ")[0] for line in lines]
    script = "\n".join(f"printf '%s\\n' {command}" for command in commands if "*.csv" not in command)
    by_zsh, by_bash = (subprocess.run([shell, "-c", script], capture_output=True) for shell in ("zsh", "bash"))
    assert (by_zsh.stdout, by_zsh.stderr, by_bash.stderr) == (by_bash.stdout, b"", b"")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
