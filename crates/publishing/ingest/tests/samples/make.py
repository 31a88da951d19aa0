"""Writes the binary samples, which are committed. It needs openpyxl, XlsxWriter and pyarrow."""

import datetime
import decimal
import uuid
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

HERE = Path(__file__).parent
NAMES = ["id", "name", "city"]
CLEAN = [["007", "Bond, J", None], ["1E5", "Zoë", "two\nlines"]]
NOON = datetime.datetime.fromisoformat("2024-02-29T12:30:00")


def workbook() -> None:
    book = openpyxl.Workbook()
    book.active.title = "Empty"
    sheet = book.create_sheet("Staff")
    sheet["B1"] = "Staff list"
    sheet.append([])
    for row in [NAMES, *CLEAN]:
        sheet.append([None, *row])
    sheet["B4"], sheet["B4"].number_format = 7, "000"
    hidden = book.create_sheet("Types")
    hidden.sheet_state = "hidden"
    for row in [
        ["key", "value"],
        [447911123456, 0.1 + 0.2],
        [NOON.date(), NOON],
        ["flag", True],
        [1234567890123456789, 1],
        [100000, 1],
        [1.5, 1],
        ["#N/A", 1],
    ]:
        hidden.append(row)
    hidden["A6"].number_format = "0.00E+00"
    book.save(HERE / "staff.xlsx")
    hidden.sheet_state = "visible"
    book.save(HERE / "two-sheets.xlsx")


def formulas() -> None:
    """Neither library computes a formula. One leaves its result out, and the other writes 0."""
    rows = [["sku", "net", "gross"], ["a", 0, 0], ["b", 2, "=2*B3"]]
    book = openpyxl.Workbook()
    for row in [*rows, [None, None, "=2*B4"]]:
        book.active.append(row)
    book.save(HERE / "formulas-empty.xlsx")
    for name, result in [("zero", 0), ("computed", 4)]:
        with xlsxwriter.Workbook(HERE / f"formulas-{name}.xlsx") as other:
            sheet = other.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
            sheet.write_formula("C3", "=2*B3", None, result)
            if not result:
                sheet.write_row("A4", ["c", 3, "=2*B4"])


def parquet() -> None:
    staff = pa.Table.from_pylist([dict(zip(NAMES, row, strict=True)) for row in CLEAN])
    for codec in ["snappy", "gzip", "zstd", "lz4", "brotli"]:
        path = HERE / f"staff-{codec}.parquet"
        pq.write_table(staff, path, compression=codec, row_group_size=1, store_schema=False)
    types = {
        "whole": [2**62],
        "float": [447911123456.0],
        "rounded": [0.5],
        "decimal": [decimal.Decimal("1.50")],
        "date": [NOON.date()],
        "nanoseconds": pa.array([NOON], pa.timestamp("ns")),
        "bytes": [b"\x00\xff"],
        "uuid": pa.array([uuid.UUID(int=255).bytes], pa.uuid()),
        "nested": [{"z": [1, None], "a": 'x"'}],
    }
    pq.write_table(pa.table(types), HERE / "types.parquet", store_schema=False)


workbook()
formulas()
parquet()
