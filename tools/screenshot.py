"""Make docs/images/inspector.png: the real inspector on the built-in example, with one branch pinned to CpuRef.

python tools/screenshot.py

It needs the font DejaVu Sans Mono (Debian's fonts-dejavu-core).
"""

import asyncio
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.style import Style

from armnn_py.cli.options import Options
from armnn_tui.app import Inspector
from armnn_tui.model_session import ModelSession

TARGET = Path(__file__).parents[1] / "docs" / "images" / "inspector.png"
FONT_SIZE, CELL_WIDTH, CELL_HEIGHT = 20, 12, 23


def picture(app: Inspector) -> Image.Image:
    """The screen, cell by cell. An exported SVG would depend on the reader's fonts for its lines to meet."""
    fonts = [ImageFont.truetype(f"DejaVuSansMono{weight}.ttf", FONT_SIZE) for weight in ("", "-Bold")]
    image = Image.new("RGB", (app.size.width * CELL_WIDTH, app.size.height * CELL_HEIGHT))
    draw = ImageDraw.Draw(image)
    for row, strip in enumerate(app.screen._compositor.render_strips()):
        x, y = 0, row * CELL_HEIGHT
        for text, given, _ in strip:
            style = given or Style()
            ink, paper = (colour.get_truecolor().hex if colour else "black" for colour in (style.color, style.bgcolor))
            ink, paper = (paper, ink) if style.reverse else (ink, paper)
            draw.rectangle((x, y, x + cell_len(text) * CELL_WIDTH, y + CELL_HEIGHT - 1), paper)
            for character in text:
                # The bold face has no box-drawing characters.
                draw.text((x, y), character, ink, fonts[bool(style.bold) and character < "─"])
                x += cell_len(character) * CELL_WIDTH
    return image


async def main() -> None:
    options = Options(backends=["CpuAcc,CpuRef"], pin=["depthwise.conv=CpuRef"])
    app = Inspector(ModelSession(options))
    async with app.run_test(size=(176, 48)) as pilot:
        while app.main.status.busy:
            await pilot.pause(0.1)
        await pilot.press("slash", *"concat", "enter", "escape", "slash", *"depthwise.conv", "enter", "escape", "c")
        await pilot.pause(2)
        picture(app).quantize(256, dither=Image.Dither.NONE).save(TARGET, optimize=True)


if __name__ == "__main__":
    asyncio.run(main())
