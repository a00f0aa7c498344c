"""Save a picture of the TUI on the demo's nodes: the feed above a paused agent.

scripts/screenshot runs this.
"""

import asyncio
import re
import sys
from pathlib import Path

from echo_node.cli.demo import SUBJECTS, stage
from echo_node.tui.app import EchoApp

COLUMNS = 124
SETTLE_S = 2
SHOP_TIP = "connect() opens a new connection at each call, so keep the one that it returns."
# Each picture's title, its rows, and the keys that lead to it.
PICTURES = [
    ("A lesson from one machine reaches the others", 22, ["1"]),
    ("An agent is paused when code changes under it, on any machine", 17, ["3"]),
]


async def picture(home: Path, title: str, rows: int, keys: list[str]) -> str:
    async with EchoApp(home).run_test(size=(COLUMNS, rows)) as pilot:
        await pilot.pause(SETTLE_S)
        await pilot.press(*keys)
        await pilot.pause(SETTLE_S)
        svg = pilot.app.export_screenshot(title=title)
    return re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)


def stacked(pictures: list[str]) -> str:
    parts, width, top = [], 0.0, 0.0
    for svg in pictures:
        box = re.search(r'viewBox="0 0 ([\d.]+) ([\d.]+)"', svg)
        assert box
        width, height = float(box[1]), float(box[2])
        place = f'<svg xml:space="preserve" y="{top:g}" width="{width:g}" height="{height:g}" '
        parts.append(svg.replace("<svg ", place, 1))
        top += height + 12
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:g} {top - 12:g}">'
    return "\n".join([opening, *parts, "</svg>\n"])


def main(path: str) -> None:
    with stage() as (nodes, homes, _):
        laptop, vm = nodes["laptop"], nodes["vm"]
        for subject in (*SUBJECTS.values(), "database connections"):
            laptop.subscribe(subject)
        shop = vm.repositories()[0]["path"]
        for name, task in (("checkout", "Take card payments"), ("styling", "Restyle the title")):
            vm.focus_agent(name, [], repo=shop, task=task)
        tip = vm.add_tip(SHOP_TIP, repo=shop, when_path=["app.py"])
        vm.vote(tip["id"], helped=True)
        pictures = [asyncio.run(picture(homes["laptop"].path, *each)) for each in PICTURES]
    Path(path).write_text(stacked(pictures), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
