\pset format unaligned
\pset tuples_only on
\pset null NULL
SET search_path = public, kafka_sink;
CREATE FUNCTION pg_temp.each(step jsonb) RETURNS SETOF jsonb LANGUAGE sql AS $$
    SELECT value FROM process('[{"explode": {}}]'::jsonb || step, make_message('[{"n": 1}, {"n": 2}, {"n": null}]'))
$$;

-- filter keeps what is true; "when" leaves the rest unchanged
SELECT pg_temp.each($${"filter": {"where": "(value ->> 'n')::int > 1 -- comment"}}$$);
SELECT pg_temp.each($${"filter": {"where": "false"}, "when": "value -> 'n' = '1'"}$$);
SELECT pg_temp.each($${"hoist": {"field": "h"}, "when": "(value ->> 'n')::int = 2"}$$);

-- A query that picks fields sees what one that reads the whole value would
SELECT query, (sql(make_message('{"a": {"b": 1}, "b": 2, "c": "b"}'), jsonb_build_object('query', 'SELECT ' || query || ' AS x'))).value
FROM unnest(ARRAY[$$ARRAY[value -> 'a' ->> 'b', value ->> 'b', (value ? 'c')::text, (value ? 'd')::text]$$,
                  $$value -> (value ->> 'c')$$, $$value - 'a' || (value -> 'a')$$, $$value -> NULL::text$$,
                  $$(SELECT value -> 'b' FROM jsonb_each(message.value -> 'a'))$$,
                  $$ARRAY[value -> 'b', to_jsonb(message) -> 'value' -> 'c']$$]) query;
SELECT value FROM kafka_sink.filter(make_message('["a"]'), $${"where": "value ? 'a'"}$$);

-- Every attribute can be read
SELECT value FROM sql(make_message('1', '2', ARRAY[('h', 'x')]::header[], 't', 3, 4, '2024-01-01Z', 'v', 'k', 'upsert', 'there'),
    $${"query": "SELECT value, key, header_value(headers, 'h'), topic, partition, kafka_offset, extract(epoch FROM kafka_timestamp)::int AS at, raw_value, raw_key, op, message.target;"}$$);

-- Rows, spread columns and attributes
SELECT pg_temp.each($${"sql": {"query": "SELECT i FROM generate_series(1, (value ->> 'n')::int) i ORDER BY i DESC"}}$$);
SELECT value, key, op, target FROM sql(make_message('{"a": 1, "b": 2}'),
    $${"query": "SELECT 3 AS a, value AS \"*\", 'delete' AS \"@op\", 't' AS \"@target\", value -> 'b' AS \"@key\""}$$);
SELECT value FROM sql(make_message('{}'),
    $${"query": "SELECT 1.50 AS n, 'NaN'::numeric AS nan, ARRAY[1, NULL] AS a, date '2024-01-02' AS d, NULL AS z"}$$);
SELECT value FROM sql(make_message('1'), $${"query": "SELECT value AS \"*\""}$$);
SELECT value FROM sql(make_message('1'), $${"query": "SELECT 'merge' AS \"@op\""}$$);

-- A table may be called "message"
CREATE TABLE message (n int, word text);
INSERT INTO message VALUES (1, 'one'), (2, 'two');
SELECT pg_temp.each($${"sql": {"query": "SELECT word FROM message WHERE n = (value ->> 'n')::int"}}$$);
SELECT pg_temp.each($${"sql": {"query": "WITH m AS MATERIALIZED (SELECT value -> 'n' AS n) SELECT n, (SELECT count(*) FROM message) FROM m"}}$$);
DROP TABLE message;

-- A volatile function runs for each message, wherever it stands
CREATE SEQUENCE counter;
SELECT query, array_agg(result -> 'n')
FROM unnest(ARRAY[$$SELECT nextval('counter') AS n$$, $$SELECT (SELECT nextval('counter')) AS n$$,
                  $$SELECT n FROM nextval('counter') n$$, $$WITH c AS (SELECT nextval('counter') AS n) TABLE c$$,
                  $$SELECT nextval('counter') AS n UNION SELECT 0 WHERE false$$]) WITH ORDINALITY queries (query, place),
     pg_temp.each(jsonb_build_object('sql', jsonb_build_object('query', query))) result
GROUP BY place, query ORDER BY place;
DROP SEQUENCE counter;

-- A tombstone bypasses filter and sql, but not "when"
SELECT value, key, target FROM process($$[{"filter": {"where": "false"}}, {"sql": {"query": "SELECT 1 AS a"}},
    {"route": {"table": "gone"}, "when": "value IS NULL"}]$$, make_message(key => '1'));

-- A function can change, skip or multiply a message; an unfilled variable is no tombstone
CREATE FUNCTION copies(msg kafka_sink.message, config jsonb) RETURNS SETOF kafka_sink.message LANGUAGE sql IMMUTABLE
AS $$ SELECT make_message(msg.value || config) FROM generate_series(1, (msg.value ->> 'n')::int) $$;
SELECT pg_temp.each('{"public.copies": {"copy": "it''s"}}');
CREATE FUNCTION unfilled(msg kafka_sink.message, config jsonb) RETURNS kafka_sink.message LANGUAGE plpgsql
AS $$ DECLARE result kafka_sink.message; BEGIN result.value := NULL; RETURN result; END $$;
SELECT count(*) FROM process('[{"public.unfilled": {}}]', make_message('{}', '1'));
SELECT count(*) FROM process('[{"public.unfilled": {}}]', make_message(NULL, '1'));

-- An id function gets parameters of its own
CREATE FUNCTION prefixed(msg kafka_sink.message, config jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN to_jsonb((config ->> 'prefix') || ((msg).value ->> 'n'));
SELECT add_id('{"n": 1}'::jsonb, '{"strategy": "public.prefixed", "prefix": "n-"}');
SELECT add_id('{}'::jsonb, '{"strategy": "public.prefixed", "prefix": "n-"}');
DROP FUNCTION copies, unfilled, prefixed;
