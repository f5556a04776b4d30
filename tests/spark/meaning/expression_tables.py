"""The tables that expressions read."""

from spark.meaning.table import Table

# fmt: off
EDGE = Table("edge", [
    ("id", "int", list(range(1, 13))),
    ("ti", "tinyint", [1, 0, -1, 127, -128, None, 7, 25, -15, 100, 2, None]),
    ("si", "smallint", [2, 0, -3, 32767, -32768, None, 250, -45, 1000, None, 2, 128]),
    ("i", "int", [7, 0, -7, 2147483647, -2147483648, None, 1250, 65, -35, 100000, None, 16777217]),
    ("l", "bigint", [3, 0, -1, 2**63 - 1, -(2**63), None, 5000000000, 2**53 + 1, -1555, 1700000000, 2, None]),
    ("k", "int", [12, 5, -4, 100, 0, None, 3, 65, -30, 20, 1, 7]),
    ("p", "int", [1, 0, -1, 2, -3, None, 3, 5, -2, 20, 1, 2]),
    ("n", "int", [2, 3, 0, 1, 4, None, -1, 2, 6, 3, None, 12]),
    ("f", "float", [1.5, 0.0, -0.0, "Infinity", "-Infinity", None, "NaN", 0.1, -2.5, 1e7, 1e-4, 3.4028235e38]),
    ("d", "double", [2.5, -0.0, 0.0, "NaN", "Infinity", None, "-Infinity", 0.145, -0.5, 1e7, 1e-4, 1.5e300]),
    ("x", "double", [0.5, 1.0, -1.5, 3.5, 100.0, None, 0.0, 1234.5678, -0.25, 48000000.0, 0.001, 2.675]),
    ("d63", "decimal(6,3)", [
        "19.995", "0", "-2.5", "999.999", "-999.999", None, "0.001", "10.25", "1.5", "7", None, "-0.05",
    ]),
    ("d102", "decimal(10,2)", [
        "10.25", "3", "-0.01", "99999999.99", "0", None, "1234.5", "-45.55", "1.5", None, "2", "100",
    ]),
    ("d200", "decimal(20,0)", [7, 0, -1, 2**63, -(10**19), None, 25, 5000000000, -35, 1000, 2, None]),
    ("d3818", "decimal(38,18)", [
        "1.5", "0", "-0.000000000000000001", "99999999999999999999.999999999999999999", "-12345678.12", None,
        "0.333333333333333333", "10.25", "-2.5", "1000000", None, "3.141592653589793238",
    ]),
    ("d380", "decimal(38,0)", [7, 0, -1, 10**38 - 1, -(10**38) + 1, None, 10**20, 15, -25, None, 2, 123456789]),
    ("s", "string", [
        "Spark SQL", "", "  two  blanks ", "Søren 42", "a😀b😀", None, "line\none\r\nend\n", "Straße İı ǆ ÉÈ",
        "ann.lee@example.com", "a,b,,c", "日本語 テキスト", "100%_o'k\\",
    ]),
    ("w", "string", ["SQL", "a", " ", "ø", "b", None, "", "abcabc", ".", ",", "US", "Robert"]),
    ("num", "string", ["7", "0", "-7", " 12 ", "+3", None, "007", "65", "100", "1", None, "2"]),
    ("ns", "string", ["7", "", "-1.5", "1e2", " 12 ", None, "abc", "2147483648", "NaN", "10.250", "true", ".5"]),
    ("ds", "string", [
        "2024-02-29", "2024-02-29 13:45:10.123456", "1969-12-31T23:59:59Z", "2020-01", "2021-1-3 4:5", None,
        "2023-02-29", "2021-01-03T23:30:00-05:00", "", "20200102", " 2009-07-30 ", "2009-07-30 12:58:59",
    ]),
    ("js", "string", [
        '{"a":1,"b":"x"}', '{"a":{"b":[1,2,{"c":"é"}]},"b":null}', "[1,2,3]", '[{"a":1},{"a":"z"},{"b":2}]',
        "{}", None, '{"a":', "", '{ "a" : [ 1.50, 1e2, true ], "k y" : "q\\"\\n\\u00e9" }', '"text"', "[[1,2],[3],[]]",
        "{'a':'single','a':2}",
    ]),
    ("url", "string", [
        "https://example.com/a/b?x=1&y=2#top", "http://ann:pw@Example.COM:8080/a/../b%20c?q=a+b%26c&x=",
        "example.com/path", "ftp://example.org", "mailto:ann@example.com", None, "", "http://example.com/a b",
        "http://[2001:db8::1]:80/?x=1&x=2", "/only/path?y=%C3%A9", "http://under_score.example/é?x",
        "file:///data/x.txt#",
    ]),
    ("c4", "char(4)", ["US", "", "ABCD", "ø", " a", None, "us", "DE", "7", "a", "US", "SQL"]),
    ("c6", "char(6)", ["US", "", "ABCDEF", "ø", "a", None, "US", "DE  x", "07", None, "USA", "SQL"]),
    ("vc", "varchar(8)", ["US", "", "ABCD", "ø ", " a", None, "US  ", "DE", "7", "12345678", None, "sql"]),
    ("bo", "boolean", [True, False, True, False, True, None, False, True, None, False, True, None]),
    ("bo2", "boolean", [True, True, False, False, None, None, None, True, True, False, False, False]),
    ("bi", "binary", [
        b"Spark SQL", b"", b"a", "ø".encode(), b"7", None, b"\0\1", b" ab ", b"x" * 60, b"US", None, b"abcabc",
    ]),
    ("raw", "binary", [
        b"\xff", b"", b"\x80\0", b"\xde\xad\xbe\xef", b"a", None, b"\xc3", b"\x7f", b"\1\2\3\xfe\5", b"US", b"\0", None,
    ]),
    ("dt", "date", [
        "2024-02-29", "1970-01-01", "1969-12-31", "9999-12-31", "0001-01-01", None, "2023-01-31", "2021-01-03",
        "1582-10-10", "2009-07-30", "2020-12-31", "1900-02-28",
    ]),
    ("dt2", "date", [
        "2024-03-31", "1970-01-01", "2000-02-29", "2024-12-30", "1999-12-31", None, "2023-02-28", "2016-08-31", None,
        "2009-07-31", "2021-03-14", "1955-11-05",
    ]),
    ("ts", "timestamp", [
        "2024-02-29 13:45:10.123456", "1970-01-01 00:00:00", "1969-12-31 23:59:59.5", "9999-12-31 23:59:59.999999",
        "0001-01-01 00:00:00", None, "2023-01-31 00:00:00", "2021-01-03 23:30:00", "1582-10-10 06:07:08",
        "2009-07-30 12:58:59", "2025-11-30 23:59:07.25", "1900-02-28 12:00:00.001",
    ]),
    ("ts2", "timestamp", [
        "2024-03-31 01:30:00", "1970-01-01 00:00:01", "2000-02-29 12:00:00", "2024-11-03 01:30:00",
        "1999-12-31 23:59:59.999", None, "2023-02-28 18:00:00", "2021-03-14 02:30:00", "2016-08-31 09:05:03.04", None,
        "2037-07-01 00:00:00", "1955-11-05 06:15:00",
    ]),
    ("ntz", "timestamp_ntz", [
        "2024-02-29 13:45:10.123456", "1970-01-01 00:00:00", "1969-07-20 20:17:40", "9999-12-31 23:59:59",
        "0001-01-01 00:00:00", None, "2023-01-31 08:00:00", "2021-03-14 02:30:00", None, "2009-07-30 00:00:00",
        "2020-12-31 23:59:59.9", "2000-01-01 12:00:00",
    ]),
    ("ai", "array<int>", [
        "array(1, 2, 3)", "array()", "array(NULL)", "array(2147483647, 1)", "array(3, NULL, 1, 3, NULL)", None,
        "array(7)", "array(5, 4, 3, 2, 1)", "array(-1, 0, -1)", "array(2, 2)", "array(10, 9, 100)", "array(0)",
    ]),
    ("ai2", "array<int>", [
        "array(3, 4)", "array(1)", "array(NULL, 1)", "array()", "array(NULL, 2)", None, None, "array(1, 5, 1)",
        "array(4, 5, 6)", "array(2, NULL)", "array(1, 2, 3)", "array(0)",
    ]),
    ("ad", "array<double>", [
        "array(2.5, 0.5)", "array()", "array(double('NaN'), 1, double('NaN'))",
        "array(double('Infinity'), double('NaN'))", "array(NULL, 1e7)", None, "array(double('-Infinity'), 0)",
        "array(1e-4)", "array(-0.5, -0.5)", "array(3, 2, 1)", None, "array(0)",
    ]),
    ("aw", "array<string>", [
        "array('a', 'b', 'c')", "array()", "array(NULL)", "array('ø', 'Z', 'z')", "array('b', NULL, 'a', 'b')",
        None, "array('')", "array('x y', '😀', '\uff5a')", "array('1', '2', '10')", "array('a', 'a')",
        "array('US', 'DE', 'SQL')", "array(' ')",
    ]),
    ("aai", "array<array<int>>", [
        "array(array(1, 2), array(3))", "array()", "array(array())", "array(array(1), NULL)",
        "array(array(NULL, 1), array(1))", None, "array(array(7), array(7))", "array(array(2), array(1, 5), array(1))",
        "array(NULL)", "array(array(2, 2))", None, "array(array(0), array())",
    ]),
    ("m", "map<string,int>", [
        "map('a', 1, 'b', 2)", "map()", "map('a', NULL)", "map('ø', 3, 'A', 4)", "map('b', -1, 'a', 0)", None,
        "map('', 0)", "map('z', 26, 'y', 25, 'x', 24)", "map('k', 2147483647)", "map('1', 1)", None,
        "map('US', 7, 'c', NULL)",
    ]),
    ("mi", "map<int,string>", [
        "map(1, 'one', 2, 'two')", "map(0, '')", "map()", "map(2, NULL)", "map(-3, 'ø', 7, 'x')", None, None,
        "map(5, 'a', 4, 'a')", "map(1, '1')", "map(20, 'b')", "map(1, 'q\"')", "map(3, 'c')",
    ]),
    ("st", "struct<a:int,b:string>", [
        "(1, 'x')", "(0, '')", "(NULL, 'y')", "(2147483647, 'ø')", "(-1, NULL)", None, "(NULL, NULL)",
        "(1, 'x')", "(1, 'w')", "(7, 'a b')", None, "(2, 'US')",
    ]),
    ("ast", "array<struct<a:int,b:string>>", [
        "array((1, 'x'), (2, 'y'))", "array()", "array(NULL)", "array((2, NULL), (1, 'ø'))",
        "array((NULL, 'z'))", None, "array((1, 'a'), (1, 'b'))", "array((3, 'c'), NULL)", "array((0, ''))",
        "array((7, 'q'), (-7, 'r'))", None, "array((2, 'US'))",
    ]),
])
# fmt: on

EVERYDAY = Table(
    "everyday",
    [
        ("s", "string", ["Spark SQL"]),
        ("nothing", "string", [None]),
        ("n", "int", [7]),
        ("zero", "int", [0]),
        ("x", "double", [2.5]),
        ("price", "decimal(5,2)", ["10.25"]),
        ("d", "date", ["2009-07-30"]),
        ("t", "timestamp", ["2009-07-30 12:58:59"]),
        ("tags", "array<string>", ["array('a', 'b', 'c')"]),
        ("sizes", "map<string,int>", ["map('k', 1)"]),
        ("home", "struct<City:string>", ["struct('Oslo')"]),
    ],
)

REPORT = Table(
    "report",
    [
        ("s", "string", ["Søren 42"]),
        ("d", "decimal(6,3)", ["19.995"]),
        ("x", "double", [48000000.0]),
        ("t", "timestamp", ["2025-11-30 23:59:07.25"]),
        ("m", "map<string,int>", ["map('a', 1)"]),
    ],
)
