-- The functions on lists and maps inside jsonb.
\pset tuples_only on
\pset format unaligned
SET search_path = kafka_sink;

-- Each creates what is missing.
SELECT list_append(NULL, '{}', '1'), list_append('{"x": 1}', '{a,b}', '[1]');
SELECT list_insert('{"a": null}', '{a}', 5, '1'), list_remove(NULL, '{a}', '1');
SELECT list_remove_range(NULL, '{a}', 0, 1), map_increment(NULL, '{a,b}', 1.50);
SELECT map_put(NULL, '{a.b}', '{"x": 1}');

SELECT i, list_insert('[1, 2]', '{}', i, '"x"'), list_remove_range('[1, 2, 3]', '{}', i, 2)
FROM unnest('{-2147483648,-4,-2,-1,0,1,2,2147483647}'::int[]) i;
SELECT list_remove('[1, 1.0, "1", [1], {"a": 1}]', '{}', '1');
SELECT list_remove('[{"a": 1, "b": 2}, {"a": 1}, null]', '{}', '{"b": 2, "a": 1}');
SELECT map_increment('{"n": 9007199254740992, "m": 1}', '{n}', 1);
SELECT map_put('{"a": {"x": 1, "y": {"z": 1}}}', '{a}', '{"y": null, "w": 2}');

SELECT list_append('{"a": 1}', '{a}', '1');
SELECT list_append('{"a": [[1]]}', '{a,0}', '1');
SELECT list_append('[]', '{}', NULL);
SELECT list_append('{}', '{NULL}', '1');
SELECT list_append('{}', array_fill('a'::text, '{5000}'), '1');
SELECT list_remove_range('[1]', '{}', 0, -1);
SELECT map_increment('{"n": "1"}', '{n}', 1);
SELECT map_increment('{}', '{n}', 'NaN');
SELECT map_put('{}', '{}', '[]');
