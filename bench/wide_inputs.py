"""The inputs of bench/wide: what each holds, and how piton and DuckDB are told to read it."""

from dataclasses import dataclass

# piton's name for each type, and DuckDB's.
TYPES = {"int": "bigint", "decimal(9,2)": "decimal(9,2)", "float": "double", "date": "date", "datetime": "timestamp"}
WORDS = ["oak", "lamp", "Steel", "kettle", "garden", "CABLE", "of", "notebook", "travel", "desk", "monitor", "café"]


def draw(salt: int, below: int | str) -> str:
    return f"(hash(id, {salt}) % ({below})::ubigint)::bigint"


def words(salt: int, count: int, between: str = " ") -> str:
    return f" || '{between}' || ".join(f"{WORDS}[1 + {draw(salt + word, len(WORDS))}]" for word in range(count))


# Each column's type, and its value in the row numbered `id`.
Columns = dict[str, tuple[str, str]]
ID: Columns = {"id": ("int", "id")}
PLAIN: Columns = ID | {
    "n": ("int", f"{draw(1, 2000)} - 500"),
    "price": ("decimal(9,2)", f"(1 + {draw(2, 99_999)}) * 0.01"),
    "words": ("text", words(10, 3)),
}
MIXED: Columns = PLAIN | {
    "x": ("float", f"(1 + {draw(3, 99_999)}) / 1024"),
    "day": ("date", f"DATE '1990-01-01' + {draw(4, 15_000)}::integer"),
    "stamp": ("datetime", f"TIMESTAMP '2020-01-01' + to_seconds({draw(5, 10**8)})"),
    "remark": ("text", f"CASE WHEN {draw(6, 4)} > 0 THEN ' ' || {words(20, 1)} || ' ' END"),
}
SPELLED: Columns = ID | {
    "digits": ("text", PLAIN["n"][1]),
    "amount": ("text", PLAIN["price"][1]),
    "iso": ("text", MIXED["stamp"][1]),
    "american": ("text", f"strftime({MIXED['stamp'][1]}, '%m/%d/%Y %H:%M:%S')"),
    "flag": ("text", f"{draw(7, 2)} = 0"),
    "guid": ("text", "md5(id::text)::uuid"),
}
WIDTHS = {"id": 10, "n": 6, "price": 9, "words": 30}


def many(count: int, filled_one_in: int) -> Columns:
    kinds = [MIXED[name] for name in ("n", "price", "day")] + [("text", words(30, 1))]
    columns = dict(ID)
    for index in range(1, count):
        kind, value = kinds[index % len(kinds)]
        value = value.replace("hash(id,", f"hash(id + {index * 10**9},")
        columns[f"c{index}"] = (kind, f"CASE WHEN {draw(100 + index, filled_one_in)} = 0 THEN {value} END")
    return columns


@dataclass(frozen=True)
class Input:
    columns: Columns
    rows: int
    # csv, latin-1, utf-16, fixed, parts, parquet, xlsx or xml.
    form: str = "csv"
    # Those of ref.csv, which has as many rows, shuffled.
    reference: Columns | None = None

    @property
    def file(self) -> str:
        return f"in.{self.form if self.form in ('parquet', 'xlsx', 'xml') else 'csv'}"

    def read(self) -> str:
        """The flow's first item."""
        typed = types(self.columns)
        settings = {
            "csv": f"csv: in.csv, {typed}",
            "latin-1": f"csv: in.csv, encoding: windows-1252, {typed}",
            "utf-16": f"csv: in.csv, encoding: utf-16, {typed}",
            "fixed": f"csv: in.csv, {FIXED_LAYOUT}",
            "parts": f"csv: '{{{{ @file }}}}', {typed}",
            "parquet": "parquet: in.parquet",
            "xlsx": f"excel: in.xlsx, {typed}",
            "xml": f"xml: in.xml, rows: row, columns: [{', '.join(self.columns)}], {typed}",
        }
        return f"read: {{ {settings[self.form]} }}"

    def scan(self) -> str:
        """The same in DuckDB's SQL."""
        special = {"fixed": scan_fixed(self.file), "parquet": f"'{self.file}'"}
        encoding = self.form if self.form in ("latin-1", "utf-16") else "utf-8"
        return special.get(self.form, scan_csv(self.file, self.columns, encoding))


def types(columns: Columns) -> str:
    return f"types: { {name: kind for name, (kind, _) in columns.items()} }"


def sql_types(columns: Columns) -> dict[str, str]:
    return {name: TYPES.get(kind, "text") for name, (kind, _) in columns.items()}


def values(columns: Columns, rows: int) -> str:
    """The query that makes the rows. Results are checked against it, and not against anyone's reading of a file."""
    selected = [f"({columns[name][1]})::{kind} AS {name}" for name, kind in sql_types(columns).items()]
    return f"SELECT {', '.join(selected)} FROM range({rows}) AS ids(id)".replace("$rows", str(rows))


def scan_csv(file: str, columns: Columns, encoding: str = "utf-8") -> str:
    options = f"auto_detect = false, header = true, encoding = '{encoding}', max_line_size = 8000000"
    return f"read_csv('{file}', {options}, columns = {sql_types(columns)})"


def scan_fixed(file: str) -> str:
    fields, start = [], 1
    for (name, width), kind in zip(WIDTHS.items(), sql_types(PLAIN).values(), strict=True):
        fields.append(f"substr(line, {start}, {width})::{kind} AS {name}")
        start += width
    return f"(SELECT {', '.join(fields)} FROM read_csv('{file}', header = false, columns = {{line: text}}))"


FIXED_FIELDS = [f"{{ name: {name}, type: '{PLAIN[name][0]}', width: {width} }}" for name, width in WIDTHS.items()]
FIXED_LAYOUT = "header: false, layout: [" + ", ".join(FIXED_FIELDS[:-1]) + ', { name: words, delimiter: "\\n" }]'
PADDED: Columns = PLAIN | {"words": ("text", f"rpad({PLAIN['words'][1]}, {WIDTHS['words']}, ' ')")}


def long_text(repeats: int) -> Columns:
    return ID | {"body": ("text", f"repeat({words(40, 8)} || '. ', 1 + {draw(8, repeats)})")}


QUOTED: Columns = ID | {
    "list": ("text", words(50, 3, ", ")),
    "said": ("text", "'\"' || " + words(60, 4, '", "') + " || '\"'"),
    "address": ("text", words(70, 3, "\n")),
}
KEYS: Columns = ID | {"code": ("int", draw(9, "$rows"))}
CODES: Columns = {"code": ("int", "id"), "label": ("text", words(80, 1))}


def text_keys(columns: Columns) -> Columns:
    return columns | {"code": ("text", f"'K' || ({columns['code'][1]}) * 7919")}
