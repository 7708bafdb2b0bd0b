"""Make the pictures of paper.md from its own examples: python docs/pictures.py

It needs LibreOffice, pdfLaTeX and Poppler.
"""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from PIL import Image, ImageOps

DOCS = Path(__file__).resolve().parent
LATEX = (
    r"\documentclass{article}\usepackage{booktabs}\pagestyle{empty}\begin{document}\input{%s}\end{document}"
)
WIDTH, GAP = 760, 24


def run(*command):
    subprocess.run(command, check=True, capture_output=True)


def first_page(stem):
    if Path(f"{stem}.docx").exists():
        run("soffice", "--headless", "--convert-to", "pdf", f"{stem}.docx")
    elif Path(f"{stem}.tex").exists():
        run("pdflatex", "-halt-on-error", f"-jobname={stem}", LATEX % f"{stem}.tex")
    if Path(f"{stem}.pdf").exists():
        run("pdftoppm", "-png", "-singlefile", "-r", "160", f"{stem}.pdf", stem)
    picture = Image.open(f"{stem}.png").convert("RGB")
    return ImageOps.contain(
        picture.crop(ImageOps.invert(picture).getbbox()), (WIDTH, 4 * WIDTH), Image.LANCZOS
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(DOCS.parent / "examples", Path(scratch, "examples"))
        os.chdir(scratch)
        examples = re.findall(r"(?ms)^```python\n(.*?)^```", (DOCS / "paper.md").read_text("utf-8"))
        exec("import matplotlib; matplotlib.rcParams['savefig.dpi'] = 200\n" + "\n".join(examples), {})
        for name in ("survey", "panel", "calibration"):
            parts = [first_page(f"{name}-{part}") for part in ("table", "figure", "text")]
            sheet = Image.new(
                "RGB", (WIDTH + 2 * GAP, sum(part.height + GAP for part in parts) + GAP), "white"
            )
            for k, part in enumerate(parts):
                sheet.paste(part, (GAP, sum(above.height + GAP for above in parts[:k]) + GAP))
            sheet.quantize(64).save(DOCS / f"{name}.png", optimize=True)
