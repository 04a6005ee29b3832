"""How soon the report.html of 100,000 nodes answers, beside an empty page in the same Chromium."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from support import ROOT, ROUNDS

sys.path.append(str(ROOT / "tests" / "cli"))

EMPTY = "<!doctype html><body><script>document.body.dataset.ready = performance.now()</script>"
# Returns once the frame that shows the answer has been drawn.
SEARCH = """
const [query, done] = arguments, input = document.querySelector("#search input");
input.value = query;
input.dispatchEvent(new Event("input"));
requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1e3)));
"""


def main(program: str, graphs: list[str]) -> None:
    from browser import load, start_browser
    from large_graph import large_graph

    with tempfile.TemporaryDirectory() as name, start_browser() as browser:
        folder = Path(name)
        empty, page = folder / "empty.html", folder / "report.html"
        empty.write_text(EMPTY)
        if not graphs:
            graphs = [str(folder / "long_names.json")]
            Path(graphs[0]).write_text(large_graph(100_000))
        for graph in graphs:
            flags = ["--gpus", "4", "--soft", "--batch", "8", "--no-replay", "-o", name]
            subprocess.run([program, "audit", graph, *flags], capture_output=True, check=True)
            rounds: list[tuple[float, float, float]] = [
                (
                    load(browser, empty),
                    load(browser, page),
                    browser.execute_async_script(SEARCH, "e"),
                )
                for _ in range(2 * ROUNDS + 1)
            ]
            nothing, drawn, searched = (statistics.median(r[i] for r in rounds) for i in range(3))
            print(f"\n{Path(graph).name}: its page of {page.stat().st_size / 1e6:.2f} MB", end="")
            print(f", and an empty one, which loads in {nothing:.3f} s")
            for what, seconds in (("interactive", drawn), ("first search shown", searched)):
                print(f"  {what:20}{seconds:7.2f} s{seconds / nothing:6.0f} times as long")


def bench_page(program: str, graphs: list[str]) -> None:
    """Selenium belongs to Debian's Python, not to TensorFlow's."""
    subprocess.run(["/usr/bin/python3", "-B", __file__, program, *graphs], check=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
