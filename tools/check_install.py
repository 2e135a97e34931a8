"""Install the package as a user would, away from the checkout, and run the demo."""

import os
import subprocess
import sys
import tarfile
import tempfile
import venv
import zipfile
from pathlib import Path

from tools import ROOT

DEVELOPMENT_ONLY = "nbdev fastcore pytest IPython xgboost lightgbm catboost shap dask"
EVERY_NAME = f"""
import importlib.util, sys
import shapbook as sb
assert sb.__file__.startswith(sys.prefix), sb.__file__
assert not list(filter(importlib.util.find_spec, {DEVELOPMENT_ONLY.split()}))
for name in sb.__all__:
    getattr(sb, name)
"""


def check_archives(wheel: Path, sdist: Path) -> None:
    """Both carry every file of the package: modules, data, templates, py.typed."""
    listing = ["git", "ls-files", "shapbook"]
    wanted = set(subprocess.check_output(listing, cwd=ROOT, text=True).splitlines())
    with zipfile.ZipFile(wheel) as zipped, tarfile.open(sdist) as tarred:
        contents = {
            wheel: set(zipped.namelist()),
            sdist: {name.partition("/")[2] for name in tarred.getnames()},
        }
    for archive, names in contents.items():
        if missing := (wanted | {"shapbook/py.typed"}) - names:
            sys.exit(f"{archive.name} lacks {sorted(missing)}")


def check_demo(source: str, environment: Path) -> None:
    """With only `source` and what it needs installed, the demo writes its files."""
    print(f"Installing {source}", flush=True)
    clean = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        for program, *arguments in (
            ["python", "-m", "pip", "install", "--quiet", source],
            ["python", "-c", EVERY_NAME],
            ["shapbook", "demo", "--out", "out"],
            ["python", "-m", "pip", "uninstall", "--quiet", "--yes", "shapbook"],
        ):
            command = [environment / "bin" / program, *arguments]
            subprocess.run(command, cwd=folder, env=clean, check=True)
        written = {path.suffix for path in (folder / "out").iterdir()}
        if not {".png", ".html"} <= written:
            sys.exit(f"The demo should write plots and a report, but wrote {written}")


if __name__ == "__main__":
    [wheel], [sdist] = ROOT.glob("dist/*.whl"), ROOT.glob("dist/*.tar.gz")
    check_archives(wheel, sdist)
    with tempfile.TemporaryDirectory() as name:
        environment = Path(name).resolve()
        venv.create(environment, with_pip=True, symlinks=True)
        check_demo(str(wheel), environment)
        check_demo(f"git+{ROOT.as_uri()}", environment)
    print("The wheel and the git URL both install and run.")
