\pset format unaligned
\pset tuples_only on
\pset null NULL
SET search_path = public;
CREATE SERVER kafka FOREIGN DATA WRAPPER kafka_sink_broker OPTIONS (bootstrap_servers '127.0.0.1:1');
CREATE TABLE events (id int, note text);
CREATE UNLOGGED TABLE fleeting (id int);
SET client_min_messages = error;
INSERT INTO kafka_sink.pipeline (name, server, topics, target, enabled) VALUES ('p', 'kafka', '{events}', 'events', false);
SELECT target, options FROM kafka_sink.pipeline;

-- Mistakes are refused
\set VERBOSITY terse
UPDATE kafka_sink.pipeline SET server = 'nowhere';
UPDATE kafka_sink.pipeline SET topics = '{}';
UPDATE kafka_sink.pipeline SET topics = '{^(}';
UPDATE kafka_sink.pipeline SET target = 'missing';
UPDATE kafka_sink.pipeline SET target = 'fleeting';
UPDATE kafka_sink.pipeline SET target = NULL;
UPDATE kafka_sink.pipeline SET mode = 'upsert';
UPDATE kafka_sink.pipeline SET mode = 'merge';
UPDATE kafka_sink.pipeline SET value_format = 'yaml';
UPDATE kafka_sink.pipeline SET workers = 0;
UPDATE kafka_sink.pipeline SET options = '{"batch_sise": 1}';
UPDATE kafka_sink.pipeline SET processors = '[{"flatten": {"delimeter": "."}}]';
UPDATE kafka_sink.pipeline SET processors = '[{"route": {"table": "missing"}}]';

-- A pipeline can be tried without a broker
UPDATE kafka_sink.pipeline SET processors = '[{"dedupe": {"by": ["value.id"]}}]';
SELECT * FROM kafka_sink.ingest('p', ARRAY['{"id": 1, "note": "first"}', '{"id": 1}', '{"id": "x"}', '{}']::bytea[]);
SELECT * FROM events;
SELECT stage, sqlstate FROM kafka_sink.dead_letter ORDER BY id;

-- Its dead letters go with it
DELETE FROM kafka_sink.pipeline;
SELECT count(*) FROM kafka_sink.dead_letter;
DROP TABLE events, fleeting;
DROP SERVER kafka;
