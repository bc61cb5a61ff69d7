"""Write one table in the forms in which people save it, with no code shared with the readers."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile

import polars as pl
import xlsxwriter


def as_text(header, rows, separator=",", line_end="\n", decimal=".", quoting=csv.QUOTE_MINIMAL):
    out = io.StringIO()
    writer = csv.writer(
        out, delimiter="\x1f" if len(separator) > 1 else separator, lineterminator="\n", quoting=quoting
    )
    for row in [header, *rows] if header else rows:
        writer.writerow(
            [repr(cell).replace(".", decimal) if isinstance(cell, float) else cell for cell in row]
        )
    return out.getvalue().replace("\x1f", separator).replace("\n", line_end)


def as_zip(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def as_workbook(sheets, top=0, left=0):
    out = io.BytesIO()
    plain = {"strings_to_formulas": False, "strings_to_urls": False, "default_date_format": "dd/mm/yy"}
    with xlsxwriter.Workbook(out, plain | {"in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(top + number, left, row)
    return out.getvalue()


def as_parquet(header, rows):
    out = io.BytesIO()
    pl.DataFrame(rows, schema=header, orient="row", infer_schema_length=None).write_parquet(out)
    return out.getvalue()


def as_objects(header, rows):
    return [dict(zip(header, row, strict=True)) for row in rows]


def with_gaps(text):
    first, rest = text.split("\n", 1)
    return f"\n{first}\n\n,,\n  \n{rest},,\n\n"


FORMS = {
    "comma": lambda h, r: as_text(h, r).encode(),
    "semicolon": lambda h, r: as_text(h, r, ";").encode(),
    "tab": lambda h, r: as_text(h, r, "\t").encode(),
    "pipe": lambda h, r: as_text(h, r, "|").encode(),
    "double colon": lambda h, r: as_text(h, r, "::").encode(),
    "space": lambda h, r: as_text(h, r, " ").encode(),
    "all quoted": lambda h, r: as_text(h, r, quoting=csv.QUOTE_ALL).encode(),
    "decimal comma": lambda h, r: as_text(h, r, ";", decimal=",").encode(),
    "quoted decimal comma": lambda h, r: as_text(h, r, decimal=",").encode(),
    "bom and crlf": lambda h, r: as_text(h, r, line_end="\r\n").encode("utf-8-sig"),
    "cr": lambda h, r: as_text(h, r, line_end="\r").encode(),
    "mixed line ends": lambda h, r: as_text(h, r).replace("\n", "\r\n", 1).encode(),
    "no last line end": lambda h, r: as_text(h, r)[:-1].encode(),
    "cp1252": lambda h, r: as_text(h, r).encode("cp1252"),
    "utf-16": lambda h, r: as_text(h, r, "\t", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda h, r: ("\ufeff" + as_text(h, r)).encode("utf-16-be"),
    "title": lambda h, r: ("Ratings by user, March\n\n" + as_text(h, r, ";")).encode(),
    "excel's sep line": lambda h, r: ("sep=;\n" + as_text(h, r, ";")).encode(),
    "empty rows": lambda h, r: with_gaps(as_text(h, r)).encode(),
    "upper case": lambda h, r: as_text([name.upper().replace("_", " ") for name in h], r).encode(),
    "recbole": lambda h, r: as_text([f"{name}:token" for name in h], r, "\t").encode(),
    "pandas index": lambda h, r: as_text(["", *h], [[n, *row] for n, row in enumerate(r)]).encode(),
    "columns reversed": lambda h, r: as_text(h[::-1], [row[::-1] for row in r]).encode(),
    "trailing separator": lambda h, r: (as_text(h, []) + as_text(None, r).replace("\n", ",\n")).encode(),
    "two files joined": lambda h, r: (as_text(h, r[:1]) + as_text(h, r[1:])).encode(),
    "no header": lambda h, r: as_text(None, r, "\t").encode(),
    "gzip": lambda h, r: gzip.compress(as_text(h, r).encode("utf-16")),
    "bzip2": lambda h, r: bz2.compress(as_text(h, r).encode()),
    "xz": lambda h, r: lzma.compress(as_text(h, r).encode()),
    "zip": lambda h, r: as_zip({"a/t.csv": as_text(h, r), "README": "About", "__MACOSX/a/._t.csv": "x"}),
    "xlsx": lambda h, r: as_workbook({"Data": [h, *r]}),
    "xlsx with margins": lambda h, r: as_workbook(
        {"Notes": [["Hi"]], "Data": [["A title"], [], h, *r]}, 2, 1
    ),
    "parquet": as_parquet,
    "zipped parquet": lambda h, r: as_zip({"t.parquet": as_parquet(h, r)}),
    "json lines": lambda h, r: "".join(json.dumps(each) + "\n" for each in as_objects(h, r)).encode(),
    "json list": lambda h, r: json.dumps(as_objects(h, r), indent=2, ensure_ascii=False).encode(),
}
