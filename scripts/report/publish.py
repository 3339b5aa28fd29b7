"""Drawing a study's figures and writing its report."""

import collections
from collections.abc import Sequence

from rhosim.engine.files import write_atomically
from rhosim.engine.output.folder import Folder
from rhosim.engine.output.manifest import Exhibit
from rhosim.engine.output.results import Results
from rhosim.scripts.plots.boxes import tell_of_boxes
from rhosim.scripts.plots.catalogue import Plot, read_figure
from rhosim.scripts.plots.defaults import default_plots
from rhosim.scripts.report.orders import Order
from rhosim.scripts.report.page import report_page
from rhosim.scripts.report.painters import Painters


def publish(folder: Folder, painters: Painters) -> None:
    """The folder must be locked. Its manifest then lists each figure, with its files or the reason for skipping it."""
    results = Results(folder.path)
    asked = results.spec.get("figures")
    entries = default_plots(results) if asked is None else [read_figure(entry) for entry in asked]
    rendered = painters.draw([Order(folder.path.absolute(), name, entry) for name, entry in _named(entries).items()])
    tell_of_boxes({letter for one in rendered for letter in one.letters_without_font})
    folder.remove("figures/", "tables/")
    files = {name: content for one in rendered for name, content in one.files.items()}
    folder.reserve(*files, "report.html")
    for name, content in files.items():
        write_atomically(folder.path / name, content)
    folder.manifest.figures = [
        Exhibit(name=one.name, caption=one.caption, files=list(one.files), skipped=one.skipped) for one in rendered
    ]
    folder.save()
    write_atomically(folder.path / "report.html", report_page(Results(folder.path)).encode())


def _named(entries: Sequence[str | Plot]) -> dict[str, str | Plot]:
    named = {}
    seen = collections.Counter[str]()
    for entry in entries:
        if isinstance(entry, str):
            stem = entry
        else:
            measure = entry.value if entry.plot == "heatmap" else entry.y
            stem = entry.name or "_".join(filter(None, (entry.plot, measure)))
        name = stem
        while seen[name.casefold()]:  # some file systems ignore case
            seen[stem.casefold()] += 1
            name = f"{stem}_{seen[stem.casefold()]}"
        seen[name.casefold()] += 1
        named[name] = entry
    return named
