"""Print the lowest version of each dependency that we declare, as constraints."""

import re
import tomllib

from tools import ROOT

TESTED_EXTRAS = ["boosters", "dask", "mlflow", "onnx", "skops"]

if __name__ == "__main__":
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    optional = [wanted for extra in TESTED_EXTRAS for wanted in extras[extra]]
    for wanted in project["dependencies"] + optional:
        parts = re.fullmatch(r"([\w-]+)(?:\[.*\])?>=([\d.]+)(;.*)?", wanted)
        if parts is None:
            raise SystemExit(f"pyproject.toml: write {wanted!r} as name>=version")
        print(f"{parts[1]}=={parts[2]}")
