\pset format unaligned
\pset tuples_only on
\pset null NULL
SET search_path = kafka_sink, public;

SELECT make_message('{"a": 1, "n": null, "o": {"a": 2, "p": 3}}', '{"id": 7}',
                    ARRAY[('h', 'first'), ('h', 'last'), ('bin', '\xff'), ('none', NULL)]::header[],
                    'orders', 3, 42, '2024-05-06 07:08:09.5+00', raw_key => 'k') AS msg \gset
\set msg :'msg' ::message

-- Sources
SELECT path, (select_fields(:msg, jsonb_build_object('fields', jsonb_build_object('x', path)))).value
FROM unnest('{value.o.p, value.missing, value.a.below, value.n.below, key, key.id, headers, headers.h,
              topic, partition, kafka_offset, kafka_timestamp, raw_key, op}'::text[]) path;
SELECT value FROM select_fields(:msg, '{"fields": {"c": {"constant": [null]}, "n": {"constant": null}, "j": {"function": "json_payload"}}}');
SELECT (value ->> 't')::timestamptz BETWEEN now() AND clock_timestamp(), substr((value ->> 'u')::uuid::text, 15, 1)
FROM select_fields(:msg, '{"fields": {"t": {"function": "current_timestamp"}, "u": {"function": "uuid"}}}');

-- Sources read the message as it entered; named fields win over spread ones, and those over the value's
SELECT add_fields('{"a": 1, "b": 2}'::jsonb, '{"fields": {"a": "value.b", "b": "value.a"}}');
SELECT value FROM add_fields(:msg, '{"fields": {"*": "value.o", "p": "topic"}}');
SELECT value FROM select_fields(:msg, '{"fields": {"*": "value.n"}}');
SELECT value FROM select_fields(:msg, '{"fields": {"*": "value.a"}}');
SELECT add_fields('[1]'::jsonb, '{"fields": {"a": "topic"}}');
SELECT select_fields('[1]'::jsonb, '{"fields": {"a": "value"}}');

-- value_to_key and add_kafka_meta
SELECT key FROM value_to_key(:msg, '{"fields": ["a", "o.p", "missing"]}');
SELECT value -> 'topic-partition-offset' FROM add_kafka_meta(:msg);
SELECT value FROM add_kafka_meta(make_message('{}'), '{"field": "at"}');

-- Headers
SELECT header_value((:msg).headers, name) FROM unnest('{h, bin, none, missing}'::text[]) name;
SELECT headers FROM drop_headers(:msg, '{"names": ["h", "n.*"], "patterns": ["b.n", "on"]}');
SELECT h.name, convert_from(h.value, 'UTF8')
FROM add_headers(:msg, '{"headers": {"h": "value.o", "m": "value.missing", "n": "value.n", "o": "kafka_offset"}}') m,
     unnest(m.headers[5:]) h;
SELECT headers FROM add_headers(make_message(NULL, '"k"'), '{"headers": {"k": "key", "v": "value.a"}}');

-- Ids that are read
SELECT config, (add_id(:msg, config)).value -> '_id'
FROM unnest(ARRAY['{"strategy": "kafka_meta"}', '{"strategy": "full_key"}',
                  '{"strategy": "partial_key", "block": ["id"]}', '{"strategy": "partial_value", "allow": ["o.p"]}',
                  '{"strategy": "provided_in_key", "from": "id"}', '{"strategy": "provided_in_value", "from": "o.p"}']::jsonb[]) config;
SELECT add_id('{}'::jsonb, '{"strategy": "full_key"}');
SELECT value FROM add_id(make_message('{"_id": 1}', '2'), '{"strategy": "provided_in_key"}');
SELECT value FROM add_id(make_message('{"_id": 1}', '2'), '{"strategy": "provided_in_key", "overwrite": true}');
SELECT add_id('{"_id": null}'::jsonb, '{"strategy": "provided_in_value"}');
SELECT add_id('{"_id": "A0EEBC999C0B4EF8BB6D6BB9BD380A11"}'::jsonb, '{"strategy": "uuid_in_value"}');
SELECT add_id('{"_id": "A0EEBC99"}'::jsonb, '{"strategy": "uuid_in_value"}');
SELECT value, key
FROM add_id(make_message(NULL, '"A0EEBC999C0B4EF8BB6D6BB9BD380A11"'), '{"strategy": "uuid_in_key", "field": "id"}');

-- Ids that are made are distinct, and those of uuid_v7 rise
SELECT strategy, count(DISTINCT id), bool_and(id ~ shape), strategy = 'uuid_v7' AND array_agg(id ORDER BY n) = array_agg(id ORDER BY id)
FROM (SELECT strategy, shape, n, add_id(jsonb_build_object('n', n), jsonb_build_object('strategy', strategy)) ->> '_id' AS id
      FROM (VALUES ('object_id', '^[0-9a-f]{24}$'), ('uuid', '^.{8}-.{4}-4...-[89ab]...-.{12}$'),
                   ('uuid_v7', '^.{8}-.{4}-7...-[89ab]...-.{12}$')) strategies (strategy, shape),
           generate_series(1, 1000) n) ids
GROUP BY strategy ORDER BY strategy;
