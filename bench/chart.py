"""Draws om2's speeds from the figures of compare.py.

example: compare.py --json > figures.json && chart.py figures.json > ../docs/speed.svg
"""

import argparse
import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

LEFT, UNIT, BAR, TOP = 170, 200, 11, 48  # Pixels; UNIT is for the peer's speed.
COLOURS = ("#9ecae1", "#2171b5", "#08306b")


def draw(rows: list[dict[str, Any]]) -> ElementTree.Element:
    models = list(dict.fromkeys(row["model"] for row in rows))
    threads = sorted({row["threads"] for row in rows})
    pitch = BAR * (len(threads) + 1)
    bottom = TOP + pitch * len(models)
    width = LEFT + round(UNIT * max(row["speed"] for row in rows)) + 50
    size = {"width": str(width), "height": str(bottom + 10), "font-size": "11"}
    svg = ElementTree.Element("svg", size, xmlns="http://www.w3.org/2000/svg")
    svg.set("font-family", "sans-serif")

    def add(tag: str, text: str | None = None, **attributes: object) -> None:
        named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        ElementTree.SubElement(svg, tag, named).text = text

    add("rect", width="100%", height="100%", fill="white")
    add("text", "om2's speed, as a multiple of the faster peer's", x=LEFT, y=16, font_weight="bold")
    for place, count in enumerate(threads):
        x = LEFT + 90 * place
        add("rect", x=x, y=26, width=BAR, height=BAR, fill=COLOURS[place % len(COLOURS)])
        add("text", f"{count} thread{'s' * (count > 1)}", x=x + BAR + 4, y=35)
    for place, model in enumerate(models):
        add("text", model, x=LEFT - 8, y=TOP + pitch * place + pitch // 2 - 1, text_anchor="end")
    for row in rows:
        place, length = threads.index(row["threads"]), round(UNIT * row["speed"])
        y = TOP + pitch * models.index(row["model"]) + BAR * place
        add("rect", x=LEFT, y=y, width=length, height=BAR - 1, fill=COLOURS[place % len(COLOURS)])
        add("text", f"{row['speed']:.2f}", x=LEFT + length + 4, y=y + BAR - 2)
    add("line", x1=LEFT + UNIT, x2=LEFT + UNIT, y1=TOP - 4, y2=bottom - 6, stroke="#d94801")
    return svg


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("figures", type=Path)
    rows = json.loads(parser.parse_args().figures.read_text())
    svg = draw([row for row in rows if row["engine"] == "om2"])
    ElementTree.indent(svg)
    print(ElementTree.tostring(svg, encoding="unicode"))


if __name__ == "__main__":
    main()
