"""A case's package, as YAML or as `.dtsx`."""

from wide_cases import DATABASES, Case
from wide_inputs import Columns

# A column's attributes in a flow, and in a Flat File connection.
DTSX_TYPES = {
    "int": ('dataType="i8"', 'DTS:DataType="20"'),
    "decimal(9,2)": (
        'dataType="numeric" precision="9" scale="2"',
        'DTS:DataType="131" DTS:DataPrecision="9" DTS:DataScale="2"',
    ),
    "text": ('dataType="wstr" length="50"', 'DTS:DataType="130" DTS:MaximumWidth="50"'),
}


def yaml_package(case: Case, database: str, flow: tuple[str, ...], sql: str = "") -> str:
    steps = [f"{{ name: Prepare, sql: '{sql}' }}"] if sql else []
    if flow:
        items = ", ".join(item if item.startswith("{") else f"{{ {item} }}" for item in (case.input.read(), *flow))
        step = f"{{ name: Load, flow: [{items}] }}"
        loop = f"{{ name: Each, foreach: {{ files: part-*.csv, as: file }}, steps: [{step}] }}"
        steps.append(loop if case.input.form == "parts" else step)
    return f"variables: {{ file: '' }}\nconnections: {{ db: '{database}' }}\nsteps: [{', '.join(steps)}]\n"


def connection(name: str, kind: str, text: str, settings: str = "", content: str = "") -> str:
    return f"""
        <DTS:ConnectionManager DTS:refId="Package.ConnectionManagers[{name}]" DTS:CreationName="{kind}"
            DTS:ObjectName="{name}"><DTS:ObjectData>
            <DTS:ConnectionManager DTS:ConnectionString="{text}" {settings}>{content}</DTS:ConnectionManager>
        </DTS:ObjectData></DTS:ConnectionManager>"""


def flat_file(name: str, columns: Columns) -> str:
    ends = ["_x002C_"] * (len(columns) - 1) + ["_x000A_"]
    listed = "".join(
        f'<DTS:FlatFileColumn DTS:ObjectName="{column}" DTS:ColumnDelimiter="{end}" {DTSX_TYPES[kind][1]}/>'
        for (column, (kind, _)), end in zip(columns.items(), ends, strict=True)
    )
    settings = 'DTS:Format="Delimited" DTS:CodePage="65001" DTS:ColumnNamesInFirstDataRow="True"'
    return connection(name, "FLATFILE", f"{name}.csv", settings, f"<DTS:FlatFileColumns>{listed}</DTS:FlatFileColumns>")


def component(kind: str, uses: str, properties: dict[str, str], ports: str) -> str:
    listed = "".join(f'<property name="{name}">{value}</property>' for name, value in properties.items())
    return f"""
        <component name="{kind}" componentClassID="Microsoft.{kind}"><properties>{listed}</properties>
            <connections><connection connectionManagerRefId="Package.ConnectionManagers[{uses}]"/></connections>
            {ports}
        </component>"""


def dtsx_package(case: Case, database: str) -> str:
    columns = case.input.columns
    given = "".join(f'<outputColumn name="{name}" {DTSX_TYPES[kind][0]}/>' for name, (kind, _) in columns.items())
    taken = "".join(f'<inputColumn cachedName="{name}"/>' for name in columns)
    output = f'<outputs><output refId="out"><outputColumns>{given}</outputColumns></output></outputs>'
    inputs = f'<inputs><input refId="in"><inputColumns>{taken}</inputColumns></input></inputs>'
    if case.output in DATABASES:
        target = connection("result", "OLEDB", database)
        destination = component("OLEDBDestination", "result", {"OpenRowset": "[result]", "AccessMode": "3"}, inputs)
    else:
        target = flat_file("result", columns)
        destination = component("FlatFileDestination", "result", {"Overwrite": "true"}, inputs)
    return f"""<?xml version="1.0"?>
        <DTS:Executable xmlns:DTS="www.microsoft.com/SqlServer/Dts" DTS:refId="Package" DTS:ObjectName="wide"
            DTS:ExecutableType="Microsoft.Package" DTS:DTSID="{{7B0C5A52-6E0F-4B7D-9A55-0D1E2F3A4B5C}}">
        <DTS:Property DTS:Name="PackageFormatVersion">8</DTS:Property>
        <DTS:ConnectionManagers>{flat_file("in", columns)}{target}</DTS:ConnectionManagers>
        <DTS:Executables>
            <DTS:Executable DTS:refId="Package\\Load" DTS:ExecutableType="Microsoft.Pipeline" DTS:ObjectName="Load">
            <DTS:ObjectData><pipeline>
                <components>{component("FlatFileSource", "in", {}, output)}{destination}</components>
                <paths><path startId="out" endId="in"/></paths>
            </pipeline></DTS:ObjectData></DTS:Executable>
        </DTS:Executables></DTS:Executable>"""
