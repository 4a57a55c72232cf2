\pset format unaligned
\pset tuples_only on
\pset null NULL
SET search_path = kafka_sink, public;

CREATE FUNCTION pg_temp.read(data bytea, options jsonb DEFAULT '{}') RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN kafka_sink.decode(data, 'json', options);
EXCEPTION WHEN data_exception THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

-- What is valid gives what jsonb gives
SELECT pg_temp.read(convert_to(source, 'UTF8')), pg_temp.read(convert_to(source, 'UTF8')) = source::jsonb::text
FROM unnest(ARRAY[' {"b": [true, false, null], "a": {}} ', '{"a": 1, "\u0061": 2}', '"\"\\\/\n\u00e9\ud83d\ude00"',
                  '[0, -0, -0.0, 1.50, 4E+3, 1e-3, 12345678901234567890123.0]']) source;

-- What real producers send
SELECT pg_temp.read('\xefbbbf'::bytea || '{"mark": 1}');
SELECT pg_temp.read('\x0000000007'::bytea || '{"framed": 1}');
SELECT pg_temp.read('[NaN, Infinity, -Infinity]');
SELECT pg_temp.read('{"schema": null, "payload": {"a": 1}}');
SELECT pg_temp.read('{"schema": null, "payload": {"a": 1}, "more": 2}');
SELECT pg_temp.read('null');

-- What is not JSON
SELECT source, pg_temp.read(convert_to(source, 'UTF8'))
FROM unnest(ARRAY['', '{', '[1,]', '{"a" 1}', '{a: 1}', '01', '1.', 'tru', '1 2', '"a', '"\x"', '"\ud800"', '1e1001']) source;
SELECT pg_temp.read('\x22c0af22');

-- NUL
SELECT pg_temp.read(convert_to('"a\u0000b"', 'UTF8'), jsonb_build_object('nul', nul)) FROM unnest('{error, strip, replace}'::text[]) nul;

-- Depth
SELECT left(pg_temp.read(convert_to(repeat('[', depth) || repeat(']', depth), 'UTF8')), 70) FROM generate_series(1000, 1001) depth;
