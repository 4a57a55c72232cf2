\pset format unaligned
\pset tuples_only on
\pset null NULL
SET search_path = kafka_sink, public;

\set doc '''{"id": 1, "a": {"x": 1, "b": {"x": 2, "c": {"x": 3, "y": 4}}}, "list": [{"x": 5, "y": 6}, {"y": 7}, 8, [{"x": 9}]]}''::jsonb'

-- What each kind of pattern keeps, and what it removes
SELECT pattern, allow_list(:doc, config), block_list(:doc, config)
FROM unnest('{id, a.b, list.x, *.x, *.*.x, a.*.*, **.x, **.y, a.**, l*t.y, ID, id.x}'::text[]) pattern,
     jsonb_build_object('fields', ARRAY[pattern]) config;

-- Patterns add up, and a backslash makes a dot literal
SELECT allow_list(:doc, '{"fields": ["a.x", "a.b.c.y", "id"]}');
SELECT allow_list(:doc, '{"fields": []}');
SELECT block_list('{"a.b": 1, "a": {"b": 2}}'::jsonb, '{"fields": ["a\\.b"]}');

-- Value, key or both
SELECT part, m.value, m.key
FROM unnest('{value, key, both}'::text[]) part,
     block_list(make_message('{"a": 1, "b": 2}', '{"a": 3, "b": 4}'),
                jsonb_build_object('fields', '{a}'::text[], 'on', part)) m;

-- A scalar key is the one field that is named; a tombstone's key is still processed
SELECT key FROM block_list(make_message('{}', '"k"'), '{"fields": ["id"], "on": "key"}');
SELECT key FROM allow_list(make_message('{}', '"k"'), '{"fields": ["id"], "on": "key"}');
SELECT value, key FROM allow_list(make_message(NULL, '{"a": 1, "b": 2}'), '{"fields": ["a"], "on": "both"}');

-- drop_nulls removes fields, not elements, and makes no tombstone
SELECT drop_nulls('{"a": null, "b": {"c": null}, "d": [null, {"e": null}], "f": 0}'::jsonb);
SELECT value FROM drop_nulls(make_message('{"a": null}'));

-- mask
SELECT mask('{"s": "x", "n": 1.5, "b": true, "a": [1], "o": {"k": 1}, "z": null}'::jsonb, '{"fields": ["*"]}');
SELECT mask('{"s": "x", "n": 1.5, "b": false, "z": null}'::jsonb, '{"fields": ["*"], "replacement": "1"}');
SELECT mask('{"cards": [{"no": "4111"}, {"no": "5500"}]}'::jsonb, '{"fields": ["cards.no"], "replacement": 0}');
SELECT mask('{"n": 1}'::jsonb, '{"fields": ["n"], "replacement": "***"}');
SELECT key FROM mask(make_message('{}', '"secret"'), '{"fields": ["id"], "on": "key", "replacement": "-"}');
SELECT key FROM mask(make_message('{}', '"secret"'), '{"fields": ["a", "b"], "on": "key"}');

-- hash is SHA-256 of the salt and the text
SELECT hash('{"a": "é"}'::jsonb, '{"fields": ["a"], "salt": "s"}') ->> 'a' = encode(sha256(convert_to('sé', 'UTF8')), 'hex');
SELECT hash('{"a": 1.50}'::jsonb, '{"fields": ["a"]}') ->> 'a' = encode(sha256('1.50'), 'hex');
SELECT hash('{"a": {"b": [true, null]}, "c": null, "d": 1}'::jsonb, '{"fields": ["a", "c"]}');
