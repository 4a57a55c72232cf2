\pset format unaligned
\pset tuples_only on
\pset null NULL
SET search_path = kafka_sink, public;

-- flatten
\set doc '''{"a": {"b": {"c": 1}, "list": [{"d": {"e": 2}}], "empty": {}, "none": null}}''::jsonb'
SELECT flatten(:doc);
SELECT flatten(:doc, '{"delimiter": ".", "max_depth": 1}');
SELECT flatten('{"a": {"string": "x"}, "b": {"c": {"long": 1}}, "d": {"array": [{"int": 2}]}, "e": {"string": "x", "int": 1}}'::jsonb,
               '{"unwrap_unions": true}');
SELECT flatten('{"a_b": 1, "a": {"b": 2}}'::jsonb);
SELECT flatten('[1]'::jsonb);

-- extract never makes a tombstone
SELECT kafka_sink.extract('{"a": {"b": [1]}}'::jsonb, '{"field": "a.b"}');
SELECT kafka_sink.extract('{"a": null}'::jsonb, '{"field": "a"}');
SELECT kafka_sink.extract('{"a": 1}'::jsonb, '{"field": "b"}');
SELECT value, key FROM kafka_sink.extract(make_message('{"id": {"x": 1}}', '7'), '{"field": "id", "on": "both"}');

-- hoist
SELECT hoist('[1]'::jsonb, '{"field": "a.b"}');
SELECT value, key FROM hoist(make_message(NULL, '7'), '{"field": "id", "on": "both"}');

-- explode
SELECT explode('[1, null, [2]]'::jsonb);
SELECT value, key, topic
FROM explode(make_message('{"id": 1, "a": {"b": [{"n": 1}, {"n": 2}], "c": 3}}', '"k"', topic => 't'), '{"field": "a.b"}');
SELECT count(*) FROM explode('{"a": []}'::jsonb, '{"field": "a"}');
SELECT value IS NULL FROM explode(make_message('[null]'));
SELECT value, key FROM explode(make_message(NULL, '1'), '{"field": "a"}');
SELECT explode('{"a": null}'::jsonb, '{"field": "a"}');
SELECT explode('{}'::jsonb);
