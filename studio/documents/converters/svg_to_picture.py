"""This program draws an SVG picture. It draws the pictures that are embedded in it, and opens no other file."""

import sys
from xml.etree import ElementTree

from resvg_py import svg_to_bytes

SIDE_PIXELS = 1600
EMBEDDED_PICTURES = ("data:image/jpeg", "data:image/jpg", "data:image/png", "data:image/gif", "data:image/webp")

if __name__ == "__main__":
    root = ElementTree.fromstring(sys.stdin.buffer.read().lstrip())
    for element in root.iter():
        allowed = EMBEDDED_PICTURES if element.tag.lower().endswith("image") else ("#",)
        for name in [name for name in element.attrib if name.endswith("href")]:
            if not element.attrib[name].startswith(allowed):
                del element.attrib[name]
    svg = ElementTree.tostring(root, encoding="unicode")
    has_text = root.find(".//{*}text") is not None
    picture = svg_to_bytes(svg, width=SIDE_PIXELS, height=SIDE_PIXELS, dpi=96, skip_system_fonts=not has_text)
    sys.stdout.buffer.write(picture)
