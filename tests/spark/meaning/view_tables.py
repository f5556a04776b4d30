"""The tables that views read. Their doubles add exactly, so that no sum depends on the order of the rows."""

from spark.meaning.table import Table

# fmt: off
ORDERS = Table("orders", [
    ("id", "int", list(range(1, 13))),
    ("customer", "bigint", [1, 1, 2, 2, 2, 3, None, 5, 1, 3, 9, None]),
    ("region", "string", ["eu", "eu", "us", "us", "US", None, "eu", "äsia", "us", None, "eu", ""]),
    ("country", "char(4)", ["DE", "DE", "US", "US", "us", None, "NO", "JP", "US", "ABCD", "DE", ""]),
    ("qty", "int", [3, 1, 3, None, 10, -2, 0, 7, 1, None, 3, 12]),
    ("small", "tinyint", [1, 2, 2, 100, 100, -1, None, 0, 7, 3, 100, 2]),
    ("price", "decimal(7,2)", [
        "10.25", "0.10", "99999.99", None, "2.50", "-4.01", "2.50", "7", "0.01", None, "33.33", "0",
    ]),
    ("weight", "double", [0.5, 2.25, -1.5, 8.0, None, 0.5, 0.0, 100.0, 3.0, None, 1.0, 2.25]),
    ("odd", "double", [1.5, "NaN", -0.0, 0.0, None, "Infinity", 2.0, "-Infinity", "NaN", 4.0, 0.5, 1.5]),
    ("ratio", "float", [0.5, 1.5, None, 0.25, 2.0, 0.5, -1.0, 3.0, None, 8.0, 1.0, 0.0]),
    ("paid", "boolean", [True, True, False, None, True, False, True, None, False, False, True, True]),
    ("day", "date", [
        "2024-01-01", "2024-01-20", "2024-01-20", "2024-02-29", None, "2024-03-01", "2023-12-31", "1969-12-31",
        "2024-03-31", None, "2024-01-31", "2024-01-02",
    ]),
    ("at", "timestamp", [
        "2024-01-01 00:00:00", "2024-01-20 12:00:00", "2024-01-20 12:30:00.5", None, "2024-02-29 23:59:59",
        "2024-03-01 00:00:00", "2023-12-31 08:00:00", "1969-12-31 23:59:59", "2024-01-20 12:00:00", None,
        "2024-01-31 06:00:00", "2024-01-01 23:00:00",
    ]),
    ("code", "string", ["1", "01", "2", "3", None, "10", "7", "5", "1", "3", "0", "12"]),
    ("tags", "array<string>", [
        "array('a', 'b')", "array()", None, "array('a')", "array('a', 'b')", "array(NULL)", "array('c', NULL)",
        "array('b')", "array()", None, "array('a')", "array('b', 'a')",
    ]),
])

CUSTOMERS = Table("customers", [
    ("customer", "int", [1, 2, 3, 4, 5, None, 2]),
    ("name", "string", ["Ann", "Bo", "Çelik", "dee", None, "Fay", "Bo"]),
    ("region", "string", ["eu", "us", None, "eu", "US", "mars", "us"]),
    ("country", "char(2)", ["DE", "US", None, "NO", "us", "X", "US"]),
    ("credit", "decimal(5,1)", ["2.5", "100", "7", None, "0", "-4", "3"]),
    ("score", "double", [0.5, "NaN", -0.0, 3.0, None, 1.0, 2.0]),
    ("since", "date", ["2024-01-01", "2020-02-29", None, "2024-01-20", "2024-03-01", "1999-12-31", "2020-02-29"]),
])

EXTREMES = Table("extremes", [
    ("id", "int", [1, 2, 3, 4]),
    ("g", "string", ["a", "a", "b", "b"]),
    ("i", "int", [2147483647, 1, -2147483648, None]),
    ("l", "bigint", [2**63 - 1, 1, -5, None]),
    ("wide", "decimal(38,0)", [10**38 - 1, 1, 7, 8]),
    ("fine", "decimal(38,18)", ["0.333333333333333333", "1", "0.000000000000000001", "2"]),
    ("x", "double", [1e16, 1.0, 1.0, 3.0]),
    ("word", "string", ["1", "x", "2.5", None]),
])
# fmt: on

PRICED = Table(
    "priced",
    [
        ("id", "int", [1, 2, 3, 4]),
        ("g", "string", ["a", "a", "a", "b"]),
        ("price", "decimal(5,2)", ["10.25", "0.10", None, "2.50"]),
        ("x", "double", [-2.5, "NaN", 0.5, None]),
        ("d", "date", ["2024-01-01", "2024-01-20", "2024-03-01", None]),
        ("t", "timestamp", ["2024-01-01 12:00:00"] * 4),
    ],
)

T = Table(
    "t",
    [
        ("id", "bigint", [1, 2, 3, 4, 5]),
        ("x", "bigint", [1, 2, None, 4, 5]),
        ("g", "bigint", [1, 1, 2, 3, None]),
        ("f", "double", [0.5, 0.5, 2, 3, None]),
    ],
)

U = Table("u", [("y", "bigint", [1, None, 4, 7]), ("g", "bigint", [1, 1, 2, 2])])
