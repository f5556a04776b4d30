"""This module generates random policies, each as Headgate's statements and as a query that DuckDB answers."""

import math
from dataclasses import dataclass
from datetime import datetime

import duckdb
import pyarrow as pa

from support.stack.server import unique
from support.tables.random_data import BOOL, DATE, DOUBLE, INT, PLACE, PRICE, TIME, Kind

NOTE = Kind(pa.string(), "string", ["", "A", "a", "a b", "a%", "ab@x.org", "it's", "é", "東京@jp", "😀b"])
PARTITIONABLE = {"level": INT, "place": PLACE, "day": DATE, "hour": TIME, "fee": PRICE, "open": BOOL}
PLAIN = {"small": INT, "note": NOTE, "price": PRICE, "ratio": DOUBLE, "born": DATE, "seen": TIME, "flag": BOOL}
IN_BOX = {"small": INT, "note": NOTE}
COLUMNS = PARTITIONABLE | PLAIN
BOX = pa.struct({name: kind.arrow for name, kind in IN_BOX.items()})
SCHEMA = pa.schema({"id": pa.int64()} | {name: kind.arrow for name, kind in COLUMNS.items()} | {"box": BOX})
TYPES = {pa.int32(): "INT", pa.int64(): "BIGINT", pa.string(): "STRING", pa.date32(): "DATE", pa.bool_(): "BOOLEAN"}
TYPES |= {TIME.arrow: "TIMESTAMP", PRICE.arrow: "DECIMAL(10,2)", pa.float64(): "DOUBLE"}
TYPES |= {BOX: "STRUCT<small: INT, note: STRING>"}
GROUPS = {"staff": True, "auditors": False}

# In Spark's words, and in DuckDB's where they differ.
MASKS = {
    "STRING": [
        ("CONCAT(LEFT(@, 1), '*')", "left(@, 1) || '*'"),
        ("MD5(@)",),
        ("UPPER(@)",),
        ("SUBSTRING(@, 2, 2)",),
        ("COALESCE(@, 'none')",),
        ("'*'",),
    ],
    "INT": [("@ % 3",), ("0",), ("CASE WHEN @ > 0 THEN 1 END",)],
    "DECIMAL(10,2)": [("CAST(LEAST(@, 0.10) AS DECIMAL(10,2))",)],
    "DATE": [("MAKE_DATE(YEAR(@), 1, 1)",), ("DATE '2000-01-01'",)],
    "TIMESTAMP": [("DATE_TRUNC('DAY', @)", "CAST(date_trunc('day', @) AS TIMESTAMP)")],
    "BOOLEAN": [("@ IS NULL",)],
    "DOUBLE": [("ABS(@)",)],
}


def spelled(value):
    if isinstance(value, float):
        return repr(value) if math.isfinite(value) else {"nan": "NaN"}.get(str(value), str(value) + "inity")
    return f"{value:%Y-%m-%d %H:%M:%S.%f}" if isinstance(value, datetime) else str(value)


@dataclass
class Sql:
    """This class holds one expression in Spark's and in DuckDB's dialect, with the columns that it reads."""

    spark: str
    duck: str
    columns: frozenset = frozenset()

    @staticmethod
    def text(value):
        return Sql("'" + value.replace("'", "\\'") + "'", "'" + value.replace("'", "''") + "'")

    @staticmethod
    def of(template, *parts):
        spark, duck = (template.format(*(getattr(part, side) for part in parts)) for side in ("spark", "duck"))
        return Sql(spark, duck, frozenset().union(*(part.columns for part in parts)))


def column(path):
    name, _, inner = path.partition(".")
    tail = f".{inner}" if inner else ""
    return Sql(f"`{name}`{tail}", f'source."{name}"{tail}', frozenset([name]))


class RandomPolicy:
    """A random policy gives Headgate's statements and the rows that they must lead to.

    `parts` names what it has: any of partitions, columns, filter and masks.
    """

    def __init__(self, random, partition_by, parts):
        self.random = random
        self.properties = {"groups": "others, staff"}
        self.partitions = [self.partition(partition_by) for _ in range(random.randint(1, 3) * ("partitions" in parts))]
        self.columns = random.sample(SCHEMA.names, random.randint(1, 9)) if "columns" in parts else None
        tested = partition_by if random.random() < 0.2 else [*COLUMNS, "box.small", "box.note"]
        self.filter = self.condition(tested) if "filter" in parts else None
        masked = random.sample(list(COLUMNS), 3) + random.sample(partition_by, random.randint(0, 1))
        self.masks = {name: self.mask(name) for name in masked if "masks" in parts}

    def value(self, kind, as_text=False):
        """A literal, or a property of the recipient. A text takes the type of the column beside it."""
        text = Sql.text(spelled(self.random.choice(kind.values)))
        sql_type = TYPES[kind.arrow]
        if self.random.random() < 0.3:
            key = f"key_{len(self.properties)}"
            self.properties[key] = text.duck[1:-1].replace("''", "'")
            text = Sql(f"current_recipient('{key}')", text.duck)
        return text if as_text or sql_type == "STRING" else Sql.of(f"CAST({{}} AS {sql_type})", text)

    def partition(self, partition_by):
        def test(name):
            kind = COLUMNS[name]
            if kind is PLACE and self.random.random() < 0.3:
                return Sql.of("{} LIKE {}", column(name), Sql.text(self.random.choice(["a%", "_", "%0"])))
            sign = self.random.choice(["=", "<>", "<>", "<=", ">="])
            return Sql.of(f"{{}} {sign} {{}}", column(name), self.value(kind, as_text=True))

        return [test(name) for name in self.random.sample(partition_by, self.random.randint(1, len(partition_by)))]

    def condition(self, names, depth=2):
        random = self.random
        if depth and random.random() < 0.7:
            template = random.choice(["({} AND {})", "({} OR {})", "({} OR {})", "(NOT ({} AND {}))"])
            return Sql.of(template, self.condition(names, depth - 1), self.condition(names, depth - 1))
        if depth < 2 and random.random() < 0.12:
            group = random.choice(list(GROUPS))
            return Sql(f"is_account_group_member('{group}')", str(GROUPS[group]))
        name = random.choice(names)
        kind = COLUMNS.get(name) or IN_BOX[name.removeprefix("box.")]
        templates = [f"{{0}} {sign} {{1}}" for sign in ("<>", "<", "<=", ">", ">=")]
        templates += ["{0} IN ({1}, {2})", "{0} NOT IN ({1}, {2})", "{0} IS NOT NULL", "{0} IS DISTINCT FROM {1}"]
        templates += ["{0} NOT BETWEEN {1} AND {2}", "{0} = {1} OR {0} IS NULL"]
        templates += ["{0} LIKE 'a%'", "LENGTH({0}) < 3"] * (kind.arrow == pa.string())
        return Sql.of(f"({random.choice(templates)})", column(name), self.value(kind), self.value(kind))

    def mask(self, name):
        own = column(name)
        sql_type = TYPES[COLUMNS[name].arrow]
        words = self.random.choice([*MASKS[sql_type], (f"CAST(NULL AS {sql_type})",)])
        hidden = Sql(words[0].replace("@", own.spark), words[-1].replace("@", own.duck), own.columns)
        if self.random.random() < 0.5:
            return hidden
        return Sql.of("CASE WHEN {} THEN {} ELSE {} END", self.condition(list(COLUMNS), 1), own, hidden)

    def statements(self, table):
        name = table.registered_name
        properties = ", ".join(f"'{key}' = {Sql.text(value).spark}" for key, value in self.properties.items())
        statements = [f"ALTER RECIPIENT {table.partner.name} SET PROPERTIES ({properties})"]

        def function(columns, body):
            own = f"lake.security.{unique('rule')}"
            parameters = ", ".join(f"`{one}` {TYPES[SCHEMA.field(one).type]}" for one in columns)
            statements.append(f"CREATE FUNCTION {own}({parameters}) RETURN {body.spark}")
            return own

        if self.filter:
            columns = sorted(self.filter.columns | {"id"})
            statements.append(
                f"ALTER TABLE {name} SET ROW FILTER {function(columns, self.filter)} ON {listed(columns)}"
            )
        for masked, mask in self.masks.items():
            others = sorted(mask.columns - {masked})
            own = function([masked, *others], mask)
            using = f"USING COLUMNS {listed(others)}" if others else ""
            statements.append(f"ALTER TABLE {name} ALTER COLUMN `{masked}` SET MASK {own} {using}")
        limits = listed(self.columns) if self.columns else ""
        if self.partitions:
            limits += " PARTITION " + ", ".join(
                f"({', '.join(one.spark for one in all_of)})" for all_of in self.partitions
            )
        return ";\n".join([*statements, f"ALTER SHARE {table.share} ADD TABLE {name} {limits}"])

    def result(self, source):
        """What DuckDB leaves of these rows. The columns of a change feed pass."""
        # Without a zone, which would need an extension.
        zoneless = [one.with_type(pa.timestamp("us")) if one.type == TIME.arrow else one for one in source.schema]
        shown = [*(self.columns or SCHEMA.names), *(name for name in source.column_names if name not in SCHEMA.names)]
        selected = ", ".join(f'{self.masks.get(name, column(name)).duck} AS "{name}"' for name in shown)
        partitions = " OR ".join(" AND ".join(one.duck for one in all_of) for all_of in self.partitions)
        condition = f"({partitions or 'true'}) AND {self.filter.duck if self.filter else 'true'}"
        with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as database:
            # A table of its own: pushed into Arrow, a comparison would take NaN otherwise than Spark and DuckDB do.
            database.from_arrow(source.cast(pa.schema(zoneless))).create("source")
            return pa.table(database.sql(f"SELECT {selected} FROM source WHERE {condition}"))


def listed(columns):
    return f"({', '.join(f'`{name}`' for name in columns)})"
