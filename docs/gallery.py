"""Redraws docs/gallery/ by running the code of gallery.md. Usage: python docs/gallery.py"""

import contextlib
import re
import tempfile
from pathlib import Path

from PIL import Image

PAGE = Path(__file__).with_suffix(".md")
FOLDER = PAGE.with_suffix("")
DPI, COLORS = 130, 256


def shrink(figure: Path) -> None:
    """Figures are saved for print. The page needs fewer pixels and colours."""
    with Image.open(figure) as image:
        size = [round(side * DPI / image.info["dpi"][0]) for side in image.size]
        small = image.convert("RGB").resize(size, Image.Resampling.BOX)
    # The other methods lose the colours of small markers. Refining this one restores pale tints.
    indexed = small.quantize(COLORS, Image.Quantize.MAXCOVERAGE, kmeans=5000)
    indexed.save(FOLDER / figure.name, optimize=True)


if __name__ == "__main__":
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL))
    with tempfile.TemporaryDirectory() as scratch:
        with contextlib.chdir(scratch):
            exec(code, {})
        FOLDER.mkdir(exist_ok=True)
        for old in FOLDER.glob("*.png"):
            old.unlink()
        for figure in Path(scratch).glob("*.png"):
            shrink(figure)
