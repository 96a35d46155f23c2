"""The cases of bench/wide. Each has piton's flow, and the query over `src` and `ref` that its result must equal."""

from dataclasses import dataclass, replace

import wide_inputs as data
from wide_inputs import Input

DUCKDB = ("duckdb",)
BOTH = ("duckdb", "polars")
TO_CSV = "write: { csv: result.csv }"
TO_TABLE = "write: { table: result }"
CREATE_TABLE = "CREATE TABLE result (id bigint PRIMARY KEY, n integer, price numeric(9,2), words text)"
DATABASES = ("sqlite", "postgres")


@dataclass(frozen=True)
class Case:
    name: str
    input: Input
    # The items after the input's `read`.
    flow: tuple[str, ...] = (TO_CSV,)
    query: str = "SELECT * FROM src"
    peers: tuple[str, ...] = ()
    # csv, latin-1, utf-16, fixed, rejects, parquet, xlsx or one of DATABASES.
    output: str = "csv"
    # What fills the table before the clock starts, from the same input.
    first: tuple[str, ...] = ()
    # yaml, dtsx or dtexec. The last two only copy their input.
    through: str = "yaml"


PLAIN, MIXED, SPELLED = Input(data.PLAIN, 3_000_000), Input(data.MIXED, 1_000_000), Input(data.SPELLED, 1_000_000)
FEW = replace(PLAIN, rows=300_000)

# Each expression, and DuckDB's for it. A `*` first says that Polars' SQL takes it too.
FUNCTIONS = {
    "ABS(n)": "*abs(n)",
    "CEILING(price)": "ceil(price)",
    "FLOOR(price)": "floor(price)",
    "ROUND(price, 1)": "round(price, 1)",
    "SIGN(n)": "sign(n)",
    "SQUARE(x)": "*x * x",
    "SQRT(x)": "*sqrt(x)",
    "EXP(x / 2)": "*exp(x / 2)",
    "LN(x)": "*ln(x)",
    "LOG(x)": "*log10(x)",
    "POWER(x, 1.5)": "*pow(x, 1.5)",
    "LEN(words)": "*length(words)",
    "UPPER(words)": "*upper(words)",
    "LOWER(words)": "*lower(words)",
    "REVERSE(words)": "*reverse(words)",
    "TRIM(remark)": "*trim(remark)",
    "LTRIM(remark)": "*ltrim(remark)",
    "RTRIM(remark)": "*rtrim(remark)",
    "LEFT(words, 5)": "*left(words, 5)",
    "RIGHT(words, 5)": "*right(words, 5)",
    "SUBSTRING(words, 3, 6)": "*substr(words, 3, 6)",
    'FINDSTRING(words, "lamp", 1)': "strpos(words, 'lamp')",
    'REPLACE(words, " ", "_")': "*replace(words, ' ', '_')",
    "REPLICATE(remark, 3)": "repeat(remark, 3)",
    'TOKEN(words, " ", 2)': "*split_part(words, ' ', 2)",
    'TOKENCOUNT(words, " ")': "len(string_split(words, ' '))",
    "CODEPOINT(words)": "unicode(words)",
    "HEX(id)": "hex(id)",
    "ISNULL(remark)": "*remark IS NULL",
    'REPLACENULL(remark, "none")': "*coalesce(remark, 'none')",
    "GETDATE() > stamp": "current_localtimestamp() > stamp",
    "GETUTCDATE() > stamp": "current_localtimestamp() > stamp",
    "DAY(day)": "*extract(day FROM day)",
    "MONTH(day)": "*extract(month FROM day)",
    "YEAR(day)": "*extract(year FROM day)",
    'DATEPART("dy", stamp)': "*extract(doy FROM stamp)",
    'DATEADD("mm", n, stamp)': "stamp + to_months(n::integer)",
    'DATEDIFF("dd", day, stamp)': "date_diff('day', day, stamp::date)",
}
OPERATORS = {
    "arithmetic": ("(id + n) * 3 % 7", "(id + n) * 3 % 7"),
    "join-text": ('words + "/" + remark', "*words || '/' || remark"),
    "choice": ('n > 0 && price < 500 ? words : "no"', "*CASE WHEN n > 0 AND price < 500 THEN words ELSE 'no' END"),
    "int-to-text": ("(DT_WSTR,20)n", "*CAST(n AS text)"),
    "decimal-to-text": ("(DT_WSTR,20)price", "*CAST(price AS text)"),
    "time-to-text": ("(DT_WSTR,30)stamp", "stamp || '.0000000'"),
    "text-to-1252": ("(DT_STR,50,1252)words", "words"),
    "decimal-to-float": ("(DT_R8)price", "*CAST(price AS double)"),
    "float-to-decimal": ("(DT_NUMERIC,18,10)x", "x::decimal(18,10)"),
    "time-to-date": ("(DT_DBDATE)stamp", "*CAST(stamp AS date)"),
}
FROM_TEXT = {
    "text-to-int": ("(DT_I4)digits", "*CAST(digits AS integer)"),
    "text-to-decimal": ("(DT_NUMERIC,9,2)amount", "*CAST(amount AS decimal(9,2))"),
    "text-to-float": ("(DT_R8)amount", "*CAST(amount AS double)"),
    "text-to-time": ("(DT_DBTIMESTAMP)iso", "iso::timestamp"),
    "us-text-to-time": ("(DT_DBTIMESTAMP)american", "strptime(american, '%m/%d/%Y %H:%M:%S')"),
    "text-to-bool": ("(DT_BOOL)flag", "flag::boolean"),
    "text-to-guid": ("(DT_GUID)guid", "guid::uuid"),
}


def computing(name: str, source: Input, expression: str, sql: str) -> Case:
    flow = (f"derive: {{ value: '{expression}' }}", "write: { csv: result.csv, columns: [id, value] }")
    query = f"SELECT id, {sql.removeprefix('*')} AS value FROM src"
    return Case(f"expr-{name}", source, flow, query, BOTH if sql.startswith("*") else DUCKDB)


def lookup(name: str, rows: int, keys: data.Columns, codes: data.Columns) -> Case:
    flow = (f"lookup: {{ csv: ref.csv, {data.types(codes)}, key: code, add: [label] }}", TO_CSV)
    query = "SELECT id, src.code, label FROM src JOIN ref ON src.code = ref.code"
    return Case(name, Input(keys, rows, reference=codes), flow, query, BOTH)


def in_database(database: str) -> list[Case]:
    load = Case(f"{database}-load", replace(PLAIN, rows=1_000_000), (TO_TABLE,), peers=DUCKDB, output=database)
    change = replace(load, input=FEW, peers=())
    zeroed = ("derive: { n: '0' }", TO_TABLE)
    update = "execute: { sql: 'UPDATE result SET n = ? WHERE id = ?', params: [n, id] }"
    upsert = "write: { table: result, key: [id] }"
    return [
        load,
        *(replace(load, name=f"{load.name}-{way}", through=way, peers=()) for way in ("dtsx", "dtexec")),
        replace(change, name=f"{database}-command", flow=(update,), first=zeroed),
        replace(change, name=f"{database}-upsert", flow=(upsert,), first=("filter: id % 2 == 0", *zeroed)),
    ]


NUMBERS = [f"c{index}" for index in range(4, 50, 4)]
CASES = [
    Case("csv", PLAIN, peers=BOTH),
    Case("csv-dtsx", PLAIN, peers=BOTH, through="dtsx"),
    Case("csv-dtexec", PLAIN, through="dtexec"),
    Case("all-types", MIXED, peers=BOTH),
    Case("200-columns", Input(data.many(200, 1), 100_000), peers=BOTH),
    Case("mostly-nulls", Input(data.many(50, 10), 1_000_000), peers=BOTH),
    Case("long-text", Input(data.long_text(200), 40_000), peers=BOTH),
    Case("huge-text", Input(data.long_text(80_000), 100), peers=BOTH),
    Case("quoted", Input(data.QUOTED, 2_000_000), peers=BOTH),
    Case("1252-in", replace(PLAIN, form="latin-1"), peers=DUCKDB),
    Case("1252-out", PLAIN, ("write: { csv: result.csv, encoding: windows-1252 }",), output="latin-1"),
    Case("utf-16-in", replace(PLAIN, form="utf-16"), peers=DUCKDB),
    Case("utf-16-out", PLAIN, ("write: { csv: result.csv, encoding: utf-16 }",), output="utf-16"),
    Case("fixed-in", Input(data.PADDED, PLAIN.rows, "fixed"), peers=DUCKDB),
    Case("fixed-out", PLAIN, (f"write: {{ csv: result.csv, {data.FIXED_LAYOUT} }}",), output="fixed"),
    Case("small-files", Input(data.PLAIN, 100_000, "parts"), (TO_TABLE,), output="sqlite"),
    lookup("lookup", 10_000_000, data.KEYS, data.CODES),
    lookup("lookup-text", 3_000_000, data.text_keys(data.KEYS), data.text_keys(data.CODES)),
    Case(
        "redirected",
        Input(data.ID | {"n": ("text", "CASE id % 2 WHEN 0 THEN id::text ELSE 'n/a' END")}, 3_000_000),
        (
            "{ convert: { number: { from: n, type: int } }, rejects: [write: { csv: rejected.csv }] }",
            "write: { csv: result.csv, columns: [id, n] }",
        ),
        "SELECT id, n, id % 2 = 1 AS rejected FROM src",
        output="rejects",
    ),
    Case(
        "unpivot",
        Input(data.many(50, 2), 300_000),
        (f"unpivot: {{ key: name, values: {{ value: {NUMBERS} }}, keep: [id] }}", TO_CSV),
        f"SELECT id, name, value FROM src UNPIVOT (value FOR name IN ({', '.join(NUMBERS)}))",
        DUCKDB,
    ),
    Case("parquet-in", replace(MIXED, rows=3_000_000, form="parquet"), peers=BOTH),
    Case("parquet-out", PLAIN, ("write: { parquet: result.parquet }",), peers=BOTH, output="parquet"),
    Case("excel-in", replace(FEW, form="xlsx")),
    Case("excel-out", FEW, ("write: { excel: result.xlsx, sheet: Result }",), output="xlsx"),
    Case("xml-in", replace(PLAIN, rows=1_000_000, form="xml")),
    *(case for database in DATABASES for case in in_database(database)),
    *(computing(call.partition("(")[0].lower(), MIXED, call, sql) for call, sql in FUNCTIONS.items()),
    *(computing(name, MIXED, *texts) for name, texts in OPERATORS.items()),
    *(computing(name, SPELLED, *texts) for name, texts in FROM_TEXT.items()),
]
