"""Arrow keeps values under a null struct, map or list. No filter, mask or view may see them."""

import pyarrow as pa
import pytest

from support.stack.policies import ids, set_filter, set_mask, share_view
from support.tables.actions import array_of, field, map_of, struct_of
from support.tables.handwritten import Handwritten

MEMBERS = {
    "box": ["box.word", "box['word']"],
    "tags": ["tags['k']", "map_values(tags)[0]", "map_keys(tags)[0]"],
    "words": [
        "words[0]",
        "element_at(words, 1)",
        "array_join(words, '')",
        "array_max(words)",
        "array_distinct(words)[0]",
    ],
}
HIDERS = [
    "CASE WHEN id = 1 THEN {0} END",
    "CASE id WHEN 1 THEN {0} ELSE NULL END",
    "if(id = 1, {0}, NULL)",
]


@pytest.mark.parametrize(
    ("condition", "expected"), [("o.id = 7", [2]), ("o.id <> 8", [2]), ("o.id IS NULL", [1, 3]), ("o['id'] >= 0", [2])]
)
def test_a_required_member_of_a_null_struct_is_null_to_a_filter(server, lake, condition, expected):
    owner = pa.struct([pa.field("id", pa.int64(), nullable=False)])
    log = Handwritten(lake, [field("id", "long"), field("owner", struct_of(field("id", "long") | {"nullable": False}))])
    log.commit(log.file({"id": [1, 2, 3], "owner": pa.array([None, {"id": 7}, None], owner)}))
    table = server.share(log.location)
    set_filter(server, table, f"(o STRUCT<id: BIGINT>) RETURN {condition}", "owner")
    assert ids(table) == expected


@pytest.fixture
def table(server, lake):
    kinds = {"box": struct_of(field("word", "string")), "tags": map_of("string", "string"), "words": array_of("string")}
    log = Handwritten(lake, [field("id", "long"), *(field(name, kind) for name, kind in kinds.items())])
    columns = {
        "id": [1, 2],
        "box": [{"word": "open"}, {"word": "secret"}],
        "tags": pa.array([[("k", "open")], [("k", "secret")]], pa.map_(pa.string(), pa.string())),
        "words": [["open"], ["secret"]],
    }
    return server.share(log.commit(log.file(columns)).location)


def assert_only_the_first_row_has_values(server, table, source):
    members = [member for own in MEMBERS.values() for member in own]
    columns = ", ".join(f"{member} AS c{number}" for number, member in enumerate(members))
    read = share_view(server, table, f"SELECT id, {columns} FROM {source}").load().set_index("id")
    read.columns = members
    assert read.loc[1].notna().all() and read.loc[2].dropna().to_dict() == {}


def test_a_view_finds_nothing_under_a_mask(server, table):
    kinds = {"box": "STRUCT<word: STRING>", "tags": "MAP<STRING, STRING>", "words": "ARRAY<STRING>"}
    for name, kind in kinds.items():
        set_mask(server, table, name, f"(v {kind}, id BIGINT) RETURN {HIDERS[0].format('v')}", using="id")
    assert_only_the_first_row_has_values(server, table, table.registered_name)


@pytest.mark.parametrize("hider", HIDERS)
def test_a_view_finds_nothing_under_its_own_null(server, table, hider):
    hidden = ", ".join(f"{hider.format(name)} AS {name}" for name in MEMBERS)
    assert_only_the_first_row_has_values(server, table, f"(SELECT id, {hidden} FROM {table.registered_name})")
