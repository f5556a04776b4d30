"""Arrow keeps values under a null struct, map or list. No filter, mask or view may see them."""

import pyarrow as pa
import pytest

from support.stack.policies import ids, set_filter, set_mask, share_view
from support.tables.actions import field, struct_of
from support.tables.handwritten import Handwritten


def test_a_required_member_of_a_null_struct_is_null_to_a_filter(server, lake):
    owner = pa.struct([pa.field("id", pa.int64(), nullable=False)])
    log = Handwritten(lake, [field("id", "long"), field("owner", struct_of(field("id", "long") | {"nullable": False}))])
    log.commit(log.file({"id": [1, 2, 3], "owner": pa.array([None, {"id": 7}, None], owner)}))
    table = server.share(log.location)
    set_filter(server, table, "(o STRUCT<id: BIGINT>) RETURN o.id <> 8", "owner")
    assert ids(table) == [2]


@pytest.fixture
def table(server, lake):
    return server.share(lake.create({"id": [1, 2], "box": [{"word": "open"}, {"word": "secret"}]}))


def assert_only_the_first_row_has_a_word(server, table, source):
    read = share_view(server, table, f"SELECT id, box.word AS word FROM {source}").load().set_index("id")
    assert (sorted(read.index), read["word"].dropna().to_dict()) == ([1, 2], {1: "open"})


def test_a_view_finds_nothing_under_a_mask(server, table):
    set_mask(server, table, "box", "(v STRUCT<word: STRING>, id BIGINT) RETURN CASE WHEN id = 1 THEN v END", using="id")
    assert_only_the_first_row_has_a_word(server, table, table.registered_name)


def test_a_view_finds_nothing_under_its_own_null(server, table):
    source = f"(SELECT id, if(id = 1, box, NULL) AS box FROM {table.registered_name})"
    assert_only_the_first_row_has_a_word(server, table, source)
