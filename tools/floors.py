"""Print the lowest version of each dependency that we declare, as constraints."""

import re
import tomllib

from tools import ROOT

if __name__ == "__main__":
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    for wanted in project["dependencies"] + extras["dask"] + extras["boosters"]:
        parts = re.fullmatch(r"([\w-]+)(?:\[.*\])?>=([\d.]+)(;.*)?", wanted)
        if parts is None:
            raise SystemExit(f"pyproject.toml: write {wanted!r} as name>=version")
        print(f"{parts[1]}=={parts[2]}")
