"""Export the notebooks to shapbook/, or with --check say what is out of step.

nbdev exports in place and leaves the old module behind after a rename. So we export
into an empty folder and compare: that finds orphans, and a check changes nothing.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tools import ROOT, notebooks

Modules = dict[Path, str]


def modules(root: Path) -> Modules:
    """The text of each module of the package under `root`."""
    return {
        path.relative_to(root): path.read_text("utf-8")
        for path in (root / "shapbook").rglob("*.py")
        if path.name != "_modidx.py" and ".ipynb_checkpoints" not in path.parts
    }


def exported(root: Path) -> Modules:
    """The modules that the notebooks under `root` define."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(root / "settings.ini", folder)
        for notebook in notebooks(root / "nbs"):
            copy = Path(folder, notebook.relative_to(root))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(notebook, copy)
        command = Path(sys.executable).with_name("nbdev_export")
        subprocess.run([command], cwd=folder, check=True)
        return modules(Path(folder))


def sync(root: Path, *, write: bool) -> list[str]:
    """Name each module that differs from its notebook, and mend it if `write`."""
    old, new = modules(root), exported(root)
    changes = []
    for path in sorted(old.keys() | new.keys()):
        if path not in new:
            changes.append(f"{path} has no notebook")
            if write:
                (root / path).unlink()
        elif old.get(path) != new[path]:
            changes.append(f"{path} differs from its notebook")
            if write:
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_text(new[path], "utf-8")
    return changes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing")
    check = parser.parse_args().check
    changes = sync(ROOT, write=not check)
    if check and changes:
        sys.exit("\n".join([*changes, "Edit the notebooks, then run `make export`."]))
    print(f"shapbook/ matches nbs/ ({len(changes)} modules changed)")
