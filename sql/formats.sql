-- The formats that need no registry, as values and as keys.
\pset tuples_only on
\pset format unaligned
\pset null NULL
\set VERBOSITY terse

-- A value is wrapped, and a key is bare
SELECT format, kafka_sink.decode(data => 'hi', format => format), kafka_sink.decode('hi', format, is_key => true)
FROM unnest('{text, bytes, integer}'::text[]) format;
SELECT kafka_sink.decode('\xfffffffe', 'integer'), kafka_sink.decode('\x8000000000000000', 'integer');
SELECT kafka_sink.decode('odd', 'integer');
SELECT kafka_sink.decode('\x610062', 'text', options => '{"nul": "strip"}');

-- auto takes an object, an array or a quoted string as JSON; else text, else bytes
SELECT kafka_sink.decode(key, 'auto', is_key => true)
FROM unnest(ARRAY['{"a": 1}', '[1]', '"quoted"', '007', '12', 'true', '{broken', '\xff00']::bytea[]) key;
SELECT kafka_sink.decode('{}', 'auto');

-- Keys have a schema of their own
\set avro '{"avro": {"schema": "string", "key_schema": "long"}}'
SELECT kafka_sink.decode('\x0278', 'avro', :'avro'), kafka_sink.decode('\x54', 'avro', :'avro', true);
SELECT kafka_sink.decode('\x54', 'avro', '{"avro": {"schema": "long"}}', true);

-- Debezium's times, in Connect's envelope
SELECT name, kafka_sink.decode(convert_to(jsonb_build_object(
    'schema', jsonb_build_object('type', type, 'name', 'io.debezium.time.' || name),
    'payload', payload::jsonb)::text, 'UTF8'), 'json')
FROM (VALUES ('int32', 'Time', '43200123'), ('int64', 'MicroTime', '43200123456'),
             ('string', 'IsoTime', '"12:00:00.123Z"'), ('string', 'IsoTimestamp', '"2024-05-06T12:00:00.123Z"'),
             ('int64', 'NanoTimestamp', '1714996800123000000'),
             ('int64', 'NanoDuration', '3630500000000')) cases (type, name, payload);

-- In a pipeline, a key that can't be decoded is an error only where it is read
CREATE SERVER formats FOREIGN DATA WRAPPER kafka_sink_broker OPTIONS (bootstrap_servers '127.0.0.1:1');
CREATE TABLE lines (value text, key text);
INSERT INTO kafka_sink.pipeline (name, server, topics, target, value_format, key_format, enabled)
VALUES ('formats', 'formats', '{topic}', 'lines', 'text', 'json', false);
SELECT * FROM kafka_sink.ingest('formats', '{unread}', keys => '{broken}');
UPDATE kafka_sink.pipeline SET processors = '[{"add_fields": {"fields": {"key": "key"}}}]' WHERE name = 'formats';
SELECT * FROM kafka_sink.ingest('formats', '{read}', keys => '{broken}');
UPDATE kafka_sink.pipeline SET value_format = 'bytes', key_format = 'text' WHERE name = 'formats';
SELECT * FROM kafka_sink.ingest('formats', '{hi}', keys => '{plain}');
TABLE lines ORDER BY key NULLS FIRST;

DELETE FROM kafka_sink.pipeline WHERE name = 'formats';
DROP TABLE lines;
DROP SERVER formats;
