"""The options of every command that reads a data file."""

import argparse

from bridge.data.data_file import DataFile


def add_data_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("data files", "Needed only where a message asks for one.")
    group.add_argument("--sheet", help="the workbook's sheet")
    group.add_argument("--name", dest="object_name", metavar="NAME", help="the object in an R file")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    group.add_argument("--encoding", help="of text that is not UTF-8, UTF-16 or Windows-1252")
    group.add_argument("--order", choices=["row", "column"], help="how arrays are filled (WinBUGS: by row)")
    group.add_argument(
        "--labels", dest="label_columns", action="append", metavar="COLUMN", help="take as categories"
    )


def data_file(path: str, arguments: argparse.Namespace) -> DataFile:
    """The path with those options, to pass wherever a path goes."""
    return DataFile(
        path,
        sheet=arguments.sheet,
        name=arguments.object_name,
        decimal=arguments.decimal,
        encoding=arguments.encoding,
        order=arguments.order,
        labels=arguments.label_columns or (),
    )
