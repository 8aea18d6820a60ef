"""Write a working study folder, to replace with your own model, data and figures.

examples:
  bridge new my_study    then check it with: bridge validate my_study
"""

import argparse
import shutil
from pathlib import Path

from bridge.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="it is made if it does not exist")


def run(arguments: argparse.Namespace) -> int:
    folder: Path = arguments.folder.expanduser()
    files = sorted((Path(__file__).parents[1] / "studies" / "example").iterdir())
    if taken := [str(folder / file.name) for file in files if (folder / file.name).exists()]:
        raise InputError(f"This would overwrite {', '.join(taken)}. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copyfile(file, folder / file.name)
    print(f"Wrote {', '.join(file.name for file in files)} in {folder}. Next: bridge validate {folder}")
    return 0
