"""Write a working study folder, to replace with your own model, data and figures.

examples:
  bridge new my_study    then check it with: bridge validate my_study
"""

import argparse
from pathlib import Path

from bridge.errors import InputError
from bridge.files import make_folder, write_files


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="it is made if it does not exist")


def run(arguments: argparse.Namespace) -> int:
    folder: Path = arguments.folder.expanduser()
    files = sorted((Path(__file__).parents[1] / "studies" / "example").iterdir())
    if taken := [str(folder / file.name) for file in files if (folder / file.name).exists()]:
        raise InputError(f"This would overwrite {', '.join(taken)}. Choose another folder.")
    make_folder(folder)
    write_files({folder / file.name: file.read_bytes() for file in files})
    print(f"Wrote {', '.join(file.name for file in files)} in {folder}. Next: bridge validate {folder}")
    return 0
