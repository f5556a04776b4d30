"""A table of inputs, written column by column."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """Each column is a name, a type and its values. The value of an array, map or struct is SQL."""

    name: str
    columns: list[tuple[str, str, list]]

    def statements(self, full_name):
        schema = ", ".join(f"`{name}` {kind}" for name, kind, _ in self.columns)
        cells = [[literal(value, kind) for value in values] for _, kind, values in self.columns]
        rows = ", ".join(f"({', '.join(row)})" for row in zip(*cells, strict=True))
        return [f"CREATE TABLE {full_name} ({schema}) USING parquet", f"INSERT INTO {full_name} VALUES {rows}"]


def literal(value, kind):
    if value is None:
        sql = "NULL"
    elif isinstance(value, bytes):
        sql = f"X'{value.hex()}'"
    elif "<" in kind:
        sql = value
    else:
        sql = "'" + str(value).replace("\\", "\\\\").replace("'", "\\'") + "'"
    return f"CAST({sql} AS {kind})"
