"""Make the screenshots in this folder from the demo: python docs/images/make.py

It needs tmux, Chromium and the `browser` extra, and looks best with the fonts Inter and JetBrains Mono.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.text import Text

from goalward.probes.browser.chromium import chromium
from goalward.views.watch import PALETTE

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))
from terminal import Terminal  # noqa: E402

WINDOW = """<meta charset=utf-8><body style="margin:0"><div style="display:inline-block;background:#121212;
border:1px solid #3a404a;border-radius:10px;padding:10px 18px 16px"><div style="color:#8a94a3;
font:13px Inter,sans-serif;padding-bottom:12px"><span style="color:#454c57;margin-right:14px">● ● ●</span>
TITLE</div>
<pre style="margin:0;color:#e4e9f0;font:15px/20px 'JetBrains Mono','DejaVu Sans Mono',monospace;
font-variant-ligatures:none">{code}</pre></div>"""


def photograph(browser, name, title, screen):
    console = Console(file=io.StringIO(), record=True, width=200)
    text = Text.from_ansi(screen.partition("[exit ")[0])
    text.rstrip()
    console.print(text, end="")
    page = browser.new_page(viewport={"width": 1400, "height": 1000}, device_scale_factor=2)
    page.set_content(console.export_html(theme=PALETTE, inline_styles=True, code_format=WINDOW.replace("TITLE", title)))
    page.locator("body > div").screenshot(path=HERE / f"{name}.png", omit_background=True)


def liveliness(screen):
    return "attempt 2" in screen, sum(word in screen for word in ("landed ", "running", "landing", "building"))


def main(scratch):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    env = {"PATH": path, "HOME": str(scratch), "LANG": "C.UTF-8", "COLORTERM": "truecolor"}
    repo, frames = scratch / "tally", []
    with Terminal(["goalward", "demo", "--keep", "tally"], scratch, env, 100, 100) as run:
        run.shows("planning")
        with Terminal(["goalward", "watch"], repo, env, 100, 19) as watch:
            while "[exit " not in run.screen():
                frames.append(watch.screen("-e", "-N"))
                time.sleep(0.1)
        output = run.screen("-e", "-J")
    screens = {
        "run": ("goalward demo", output.partition(".md.")[2].partition("Look around")[0].lstrip()),
        "watch": ("goalward watch", max(frames, key=liveliness)),
    }
    with Terminal(["goalward", "status"], repo, env, 110, 50) as status:
        status.shows("[exit 0]")
        screens["status"] = ("goalward status", status.screen("-e"))
    subprocess.run(["goalward", "report", "-o", scratch / "report.html"], cwd=repo, env=env, check=True)
    with chromium(scratch) as browser:
        for name, (title, screen) in screens.items():
            photograph(browser, name, title, screen)
        for scheme in ("light", "dark"):
            size = {"width": 1040, "height": 1040}
            page = browser.new_page(viewport=size, device_scale_factor=1.5, color_scheme=scheme)
            page.goto((scratch / "report.html").as_uri())
            tasks = page.locator("#tasks").bounding_box()
            page.set_viewport_size(size | {"height": round(tasks["y"] + tasks["height"]) + 24})
            page.screenshot(path=HERE / f"report-{scheme}.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
