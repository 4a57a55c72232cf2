\pset format unaligned
\pset tuples_only on
\pset null NULL
SET search_path = kafka_sink, public;

CREATE FUNCTION pg_temp.refusal(chain jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    PERFORM process(chain, make_message());
    RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN concat_ws(E'\n    ', SQLSTATE || ' ' || SQLERRM, nullif(hint, ''));
END $$;

SELECT pg_temp.refusal('{"flatten": {}}');
SELECT pg_temp.refusal(jsonb_build_array('{"snake_case": {}}'::jsonb, step)) FROM jsonb_array_elements($$[
    "flatten",
    {},
    {"flaten": {}},
    {"flatten": {}, "wen": "true"},
    {"flatten": []},
    {"flatten": {"delimeter": "."}},
    {"flatten": {"on": "keys"}},
    {"flatten": {"max_depth": 1.5}},
    {"flatten": {}, "sees_writes": "yes"},
    {"allow_list": {}},
    {"allow_list": {"fields": "a"}},
    {"block_list": {"fields": [1]}},
    {"block_list": {"fields": ["a..b"]}},
    {"rename": {"fields": {"a": "b"}}},
    {"rename": {"fields": {"value": "b"}}},
    {"rename": {"fields": {"value.a": "value.b"}}},
    {"rename_regex": {"rules": [{"match": ".*", "pattern": "(", "replace": ""}]}},
    {"rename_regex": {"rules": [{"match": ".*", "pattern": "a", "replace": "$1"}]}},
    {"rename_regex": {"rules": [{"match": ".*", "patern": "a"}]}},
    {"add_fields": {"fields": {"a": 1}}},
    {"add_fields": {"fields": {"a": {"function": "uid"}}}},
    {"add_fields": {"fields": {"a": "topic.name"}}},
    {"add_id": {"strategy": "uuid7"}},
    {"add_id": {"feild": "id"}},
    {"add_id": {"strategy": "partial_key"}},
    {"add_id": {"allow": ["a"]}},
    {"add_id": {"strategy": "public.missing"}},
    {"drop_headers": {}},
    {"cast": {"fields": {"a": "intger"}}},
    {"convert_timestamp": {"field": "a", "unit": "sec"}},
    {"convert_timestamp": {"field": "a", "unit": "s", "format": "YYYY"}},
    {"convert_timestamp": {"field": "a", "format": ""}},
    {"convert_timestamp": {"field": "a", "format": "IYYY-MM-DD"}},
    {"convert_timestamp": {"field": "a", "format": "%Y-%m-%d"}},
    {"convert_timestamp": {"field": "a", "format": "yyyy-MM-dd HH:mm:ss"}},
    {"convert_timestamp": {"field": "a", "format": "YYYY-MM-DDTHH24:MI:SS"}},
    {"convert_timestamp": {"field": "a", "format": "FXDay, Month DDth YYYY HH12:MI:SS.US AM TZH:TZM"}},
    {"value_to_key": {"fields": ["a.id", "b.id"]}},
    {"dedupe": {"by": []}},
    {"dedupe": {"by": ["key"], "ttl": -1}},
    {"dedupe": {"by": ["key"]}},
    {"route": {"table": "t", "by": "topic"}},
    {"route": {"by": "topic", "tables": {"a": 1}}},
    {"filter": {"where": "partition"}},
    {"filter": {"where": "true) UNION (SELECT"}},
    {"sql": {"query": "SELECT 1; SELECT 2"}},
    {"sql": {"query": "DELETE FROM t"}},
    {"sql": {"query": "SELECT 1 AS a, 2 AS a"}},
    {"public.missing": {}}
]$$) step;

-- The context names the step and the key where the error itself cannot
SELECT process('[{"dedupe": {"by": ["key"], "ttl": "soon"}}]', make_message());
SELECT process('[{"flatten": {}}, {"extract": {"field": "a"}}]', make_message('{}'));
