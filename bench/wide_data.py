"""Makes the inputs of bench/wide, and checks its results. DuckDB is imported only by the process that calls these."""

import csv
import zipfile
from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import iterparse

from wide_cases import DATABASES, Case
from wide_inputs import WIDTHS, Input, scan_fixed, values
from workload import connect

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

ROWS_IN_A_PART = 10
OFFICE = "http://schemas.openxmlformats.org"
SHEETS = f"{OFFICE}/spreadsheetml/2006/main"
RELATIONS = f"{OFFICE}/officeDocument/2006/relationships"


def with_rows(source: Input, rows: int) -> "DuckDBPyConnection":
    import duckdb

    database = duckdb.connect()
    database.execute(f"SET enable_progress_bar = false; CREATE VIEW src AS {values(source.columns, rows)}")
    if source.reference:
        database.execute(f"CREATE VIEW ref AS {values(source.reference, rows)}")
    return database


def spelled(database: "DuckDBPyConnection", row: str) -> list[str]:
    """Each row of `src`, by a pattern that names its columns in braces."""
    expression = row.replace("{", "' || ").replace("}", " || '")
    return [text for (text,) in database.execute(f"SELECT '{expression}' FROM src").fetchall()]


def write_workbook(database: "DuckDBPyConnection", names: list[str], path: Path) -> None:
    """With shared strings, as Excel saves them."""

    def links(kind: str, target: str) -> str:
        link = f'<Relationship Id="r1" Type="{RELATIONS}/{kind}" Target="{target}"/>'
        return f'<Relationships xmlns="{OFFICE}/package/2006/relationships">{link}</Relationships>'

    heading = "".join(f'<c r="{letter}1" t="s"><v>{at}</v></c>' for at, letter in enumerate("ABCD"))
    numbers = "".join(f'<c r="{letter}{{id + 2}}"><v>{{{names[at]}}}</v></c>' for at, letter in enumerate("ABC"))
    rows = spelled(database, f'<row r="{{id + 2}}">{numbers}<c r="D{{id + 2}}" t="s"><v>{{id + 4}}</v></c></row>')
    strings = "".join(f"<si><t>{text}</t></si>" for text in [*names, *spelled(database, "{words}")])
    sheets = '<sheets><sheet name="Rows" sheetId="1" r:id="r1"/></sheets>'
    cells = f'<sheetData><row r="1">{heading}</row>{"".join(rows)}</sheetData>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("_rels/.rels", links("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/_rels/workbook.xml.rels", links("worksheet", "worksheets/sheet1.xml"))
        book.writestr("xl/workbook.xml", f'<workbook xmlns="{SHEETS}" xmlns:r="{RELATIONS}">{sheets}</workbook>')
        book.writestr("xl/sharedStrings.xml", f'<sst xmlns="{SHEETS}">{strings}</sst>')
        book.writestr("xl/worksheets/sheet1.xml", f'<worksheet xmlns="{SHEETS}">{cells}</worksheet>')


def generate(source: Input, rows: int, folder: Path) -> None:
    database, path = with_rows(source, rows), folder / source.file
    if source.reference:
        database.execute(f"COPY (FROM ref ORDER BY hash(code)) TO '{folder / 'ref.csv'}'")
    if source.form == "xlsx":
        write_workbook(database, list(source.columns), path)
    elif source.form == "xml":
        row = '<row id="{id}"><n>{n}</n><price>{price}</price><words>{words}</words></row>\n'
        path.write_text(f"<rows>\n{''.join(spelled(database, row))}</rows>\n", "utf-8")
    elif source.form == "fixed":
        line = " || ".join(f"lpad({name}::text, {width}, ' ')" for name, width in WIDTHS.items())
        database.execute(f"COPY (SELECT {line} FROM src) TO '{path}' (HEADER false)")
    else:
        database.execute(f"COPY src TO '{path}'")
    if source.form in ("latin-1", "utf-16"):
        path.write_text(path.read_text("utf-8"), source.form)
    elif source.form == "parts":
        names, *lines = path.read_text("utf-8").splitlines(keepends=True)
        for first in range(0, rows, ROWS_IN_A_PART):
            (folder / f"part-{first:07}.csv").write_text(
                names + "".join(lines[first : first + ROWS_IN_A_PART]), "utf-8"
            )


def sheet_to_csv() -> None:
    with zipfile.ZipFile("result.xlsx") as book, Path("result.csv").open("w", encoding="utf-8", newline="") as file:
        [sheet] = [name for name in book.namelist() if name.startswith("xl/worksheets/sheet")]
        writer = csv.writer(file)
        for _, element in iterparse(book.open(sheet)):
            if element.tag == f"{{{SHEETS}}}row":
                writer.writerow("".join(cell.itertext()) for cell in element)
                element.clear()


def result_rows(output: str) -> str:
    def text(file: str, encoding: str = "utf-8") -> str:
        dialect = """delim = ',', quote = '"', escape = '"', allow_quoted_nulls = false, max_line_size = 8000000"""
        return f"read_csv('{file}', header = true, all_varchar = true, {dialect}, encoding = '{encoding}')"

    if output == "xlsx":
        sheet_to_csv()
    both = f"SELECT id, n, false AS rejected FROM {text('result.csv')} UNION ALL SELECT id, n, true FROM "
    special = {
        "parquet": "'result.parquet'",
        "fixed": scan_fixed("result.csv"),
        "rejects": f"({both}{text('rejected.csv')})",
    }
    return special.get(output, text("result.csv", output if output in ("latin-1", "utf-16") else "utf-8"))


def digest(case: Case, rows: int, folder: Path | None, postgres_url: str) -> tuple[int, ...]:
    """The count and a sum of hashes of the result in `folder`, or without one, of the right result."""
    database = with_rows(case.input, rows)
    columns = [(name, kind) for name, kind, *_ in database.execute(f"DESCRIBE {case.query}").fetchall()]
    # Libraries differ in the last bit of a logarithm.
    row = ", ".join(f"{name}::{kind}{'::float' if kind == 'DOUBLE' else ''}" for name, kind in columns)
    select = f"SELECT count(*), sum(hash({row})) FROM"
    if not folder:
        return tuple(database.execute(f"{select} ({case.query})").fetchall()[0])
    with chdir(folder):
        if case.output not in DATABASES:
            return tuple(database.execute(f"{select} {result_rows(case.output)}").fetchall()[0])
        with connect(case.output, postgres_url) as connection, connection.cursor() as cursor:
            cursor.execute(f"SELECT {', '.join(f'CAST({name} AS text) AS {name}' for name, _ in columns)} FROM result")
            database.register("loaded", cursor.fetch_record_batch())
            return tuple(database.execute(f"{select} loaded").fetchall()[0])
