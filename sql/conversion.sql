\pset format unaligned
\pset tuples_only on
\pset null NULL
SET search_path = kafka_sink, public;

CREATE FUNCTION pg_temp.try(step text, config jsonb, value jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (process(jsonb_build_array(jsonb_build_object(step, config)),
                    make_message(jsonb_build_object('a', value)))).value -> 'a';
EXCEPTION WHEN data_exception THEN
    RETURN 'error';
END $$;

-- cast: to integer, number, boolean, string and bytes
SELECT value, array_agg(pg_temp.try('cast', jsonb_build_object('fields', jsonb_build_object('a', type)), value) ORDER BY t)
FROM jsonb_array_elements('[-1.9, -0.5, 0.0, 12345678901234567890.10, "007", "1.5", "1e2", "", "yes", "aGk=", true, false, null, [], {}]')
         WITH ORDINALITY v (value, n),
     unnest('{integer, number, boolean, string, bytes}'::text[]) WITH ORDINALITY types (type, t)
GROUP BY n, value ORDER BY n;
SELECT kafka_sink.cast('{"a": {"b": "x"}}'::jsonb, '{"fields": {"a.b": "integer", "missing": "string"}}');
SELECT key FROM kafka_sink.cast(make_message('{}', '"12"'), '{"fields": {"id": "integer"}, "on": "key"}');

-- parse_json works in the order of its fields, and leaves what is no string
SELECT parse_json('{"a": "{\"b\": \"[1.50]\"}", "c": 1, "d": "null"}'::jsonb, '{"fields": ["a", "a.b", "c", "d", "e"]}');
SELECT parse_json('{"a": "{oops"}'::jsonb, '{"fields": ["a"]}');

-- convert_timestamp does not depend on the session
SET timezone = 'Asia/Tokyo';
SET datestyle = 'SQL, DMY';
SELECT value, config, pg_temp.try('convert_timestamp', config::jsonb || '{"field": "a"}', value::jsonb)
FROM (VALUES ('1700000000', '{"unit": "s"}'), ('"1700000000.25"', '{"unit": "s", "to": "ms"}'),
             ('-1', '{"unit": "ms"}'), ('-1', '{"unit": "ms", "to": "s"}'), ('19675', '{"unit": "days"}'),
             ('1700000000123456000', '{"unit": "ns", "to": "us"}'), ('1e30', '{"unit": "s"}'),
             ('"2023-11-14T23:13:20+01:00"', '{"to": "s"}'), ('"2023-11-14 22:13:20"', '{}'),
             ('"2023-11-14"', '{"to": "days"}'), ('"9999-01-01"', '{"to": "ns"}'), ('"infinity"', '{"to": "ms"}'),
             ('"14/11/2023 22:13"', '{"format": "DD/MM/YYYY HH24:MI"}'), ('20231114', '{"format": "YYYYMMDD"}'),
             ('"31/02/2023"', '{"format": "DD/MM/YYYY"}'), ('""', '{"format": "YYYY"}'), ('" "', '{"format": "YYYY"}'),
             ('"now"', '{}'), ('1700000000', '{}'), ('"soon"', '{"unit": "s"}'), ('true', '{"unit": "s"}'),
             ('null', '{"unit": "s"}')) cases (value, config);
