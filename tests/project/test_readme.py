"""The README's example runs, and its links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text("utf-8")


def test_the_example_runs(tmp_path):
    [code] = re.findall(r"```python\n(.*?)```", README, flags=re.S)
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    assert b"flipper_length_mm" in printed
    assert (tmp_path / "waterfall.png").read_bytes().startswith(b"\x89PNG")
    assert "flipper_length_mm" in (tmp_path / "report.html").read_text("utf-8")


def test_links_lead_to_files_and_to_every_chapter():
    links = {ROOT / link for link in re.findall(r"\]\(([^):]+)\)", README)}
    assert [link for link in links if not link.exists()] == []
    assert set(ROOT.glob("nbs/*.ipynb")) <= links
