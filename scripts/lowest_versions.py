"""Print, as pins for pip, the lowest version that pyproject.toml allows of each dependency."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

EXTRAS = ("vision", "onnx")


def main() -> None:
    text = (Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8")
    project = tomllib.loads(text)["project"]
    optional = [line for extra in EXTRAS for line in project["optional-dependencies"][extra]]
    for requirement in map(Requirement, [*project["dependencies"], *optional]):
        for bound in requirement.specifier:
            if bound.operator == ">=":
                print(f"{requirement.name}=={bound.version}")


if __name__ == "__main__":
    main()
