-- Options of pipelines and servers, and the names of arguments.
\pset tuples_only on
\pset format unaligned
\pset null NULL
\set VERBOSITY terse
CREATE SCHEMA options;
SET search_path = options;

-- librdkafka accepts these properties under our names.  Those that depend on its version, or on
-- libcurl, are left out.
CREATE SERVER tuned FOREIGN DATA WRAPPER kafka_sink_broker OPTIONS (
    bootstrap_servers '127.0.0.1:1', client_id 'c', client_rack 'r',
    broker_address_ttl '1000', connections_max_idle_ms '1000', socket_connection_setup_timeout_ms '1000',
    socket_keepalive_enable 'false', socket_nagle_disable 'false', socket_receive_buffer_bytes '0',
    socket_send_buffer_bytes '0', reconnect_backoff_ms '10', reconnect_backoff_max_ms '100',
    api_version_request_timeout_ms '1000', metadata_max_age_ms '1000', topic_metadata_refresh_interval_ms '1000',
    fetch_wait_max_ms '10', fetch_error_backoff_ms '10', fetch_message_max_bytes '100000',
    receive_message_max_bytes '100000000', queued_max_messages_kbytes '1000',
    enable_ssl_certificate_verification 'false', ssl_endpoint_identification_algorithm 'none',
    ssl_cipher_suites 'HIGH', ssl_curves_list 'P-256', ssl_sigalgs_list 'RSA+SHA256',
    sasl_kerberos_service_name 'kafka', sasl_kerberos_min_time_before_relogin '0');
DROP SERVER tuned;

CREATE SERVER options FOREIGN DATA WRAPPER kafka_sink_broker
OPTIONS (bootstrap_servers '127.0.0.1:1', group_prefix 'team.');
CREATE TABLE t (id int PRIMARY KEY, note text);
CREATE FUNCTION is_wanted(value jsonb) RETURNS boolean IMMUTABLE RETURN value ? 'id';
INSERT INTO kafka_sink.pipeline (name, server, topics, target, mode, processors, enabled)
VALUES ('options', 'options', '{topic}', 't', 'upsert', '[{"filter": {"where": "is_wanted(value)"}}]', false);
CREATE VIEW p AS SELECT * FROM kafka_sink.pipeline WHERE name = 'options';

-- search_path is that of the INSERT, and outlasts other options; it alone resolves the pipeline's SQL
SET search_path = public;
UPDATE options.p SET options = '{"linger_ms": 0}' RETURNING options;
SELECT * FROM kafka_sink.ingest('options', ARRAY['{"id": 1}', '{}']::bytea[]);
SET search_path = options;
\set VERBOSITY sqlstate
UPDATE p SET options = '{"search_path": "public"}';
\set VERBOSITY terse

-- An enabled pipeline is starting until it has a worker
BEGIN;
UPDATE p SET enabled = true;
SELECT state FROM kafka_sink.status WHERE pipeline = 'options';
ROLLBACK;

-- The defaults can be spelled out
UPDATE p SET options = '{"unknown_fields": "ignore", "missing_fields": "keep", "on_data_loss": "stop"}';
SELECT kafka_sink.convert_timestamp('{"at": 0}'::jsonb, '{"field": "at", "unit": "s", "to": "iso"}');

-- Values out of range
UPDATE p SET start_from = '1 hour ago';
UPDATE p SET options = '{"batch_bytes": 0}';
UPDATE p SET options = '{"linger_ms": -1}';
UPDATE p SET options = '{"shard": {"index": 2, "of": 2}}';
UPDATE p SET options = '{"time_zone": "+02:00"}';
UPDATE p SET options = '{"epoch_units": {"id": "weeks"}}';
UPDATE p SET options = '{"epoch_units": {"missing": "s"}}';

-- group_id goes by the server's own prefix
UPDATE p SET options = '{"group_id": "pg_kafka_sink.x"}';
UPDATE p SET options = '{"group_id": "team.x"}' RETURNING options ->> 'group_id';

-- tombstones, against the default of each mode
UPDATE p SET options = '{"tombstones": "skip"}';
SELECT * FROM kafka_sink.ingest('options', '{NULL}', '{1}');
SELECT count(*) FROM t;
UPDATE p SET mode = 'insert', options = '{"tombstones": "delete"}';
SELECT * FROM kafka_sink.ingest('options', '{NULL}', '{1}');
SELECT count(*) FROM t;

-- A step can set the op truncate; debezium's truncates can be skipped, and its "add" can be a list
INSERT INTO t VALUES (1), (2);
UPDATE p SET processors = $$[{"sql": {"query": "SELECT 'truncate' AS \"@op\""}}]$$;
SELECT * FROM kafka_sink.ingest('options', ARRAY['{}']::bytea[]);
SELECT count(*) FROM t;
SELECT count(*) FROM kafka_sink.debezium(kafka_sink.make_message('{"op": "t"}'), '{"truncates": "skip"}');
SELECT value FROM kafka_sink.debezium(kafka_sink.make_message('{"op": "c", "after": {}, "source": {"lsn": 7}}'),
                                      '{"add": ["op", "source.lsn", "lsn"]}');

-- A foreign table needs allow_unsafe_target, and so does an unlogged one behind a view or a parent
CREATE FOREIGN DATA WRAPPER inert;
CREATE SERVER inert FOREIGN DATA WRAPPER inert;
CREATE FOREIGN TABLE remote (id int) SERVER inert;
CREATE TABLE parent (id int) PARTITION BY LIST (id);
CREATE UNLOGGED TABLE leaf PARTITION OF parent DEFAULT;
CREATE VIEW over_leaf AS TABLE leaf;
UPDATE p SET processors = '[]', options = '{}';
UPDATE p SET target = 'remote';
UPDATE p SET target = 'parent';
UPDATE p SET target = 'over_leaf';
CREATE VIEW over_parent AS TABLE parent;
UPDATE p SET target = 'over_parent';
UPDATE p SET target = 'remote', options = '{"allow_unsafe_target": true}' RETURNING target;

-- The importers' arguments take the place of what the configuration says
SELECT script FROM kafka_sink.from_connect(
    config => E'name=theirs\nconnector.class=io.confluent.connect.jdbc.JdbcSinkConnector\ntopics=theirs',
    server => 'our_server', topics => '{our_topic}', target => 'our_table', name => 'our_name') \gset
SELECT :'script' ~ 'our_server', :'script' ~ 'our_topic', :'script' ~ 'our_table', :'script' ~ 'our_name';
SELECT script FROM kafka_sink.from_dagger(
    config => '{"internal_source": [{"output_field": "id", "type": "sql", "value": "n"}]}',
    server => 'our_server', topics => '{our_topic}', target => 'our_table', name => 'our_name') \gset
SELECT :'script' ~ 'our_server', :'script' ~ 'our_topic', :'script' ~ 'our_table', :'script' ~ 'our_name';

-- Scripts call these by their arguments' names
SELECT proname, pg_get_function_identity_arguments(oid) FROM pg_proc
WHERE pronamespace = 'kafka_sink'::regnamespace
  AND proname ~ '^(wait_for|peek|suggest_table|preview|seek|replay|process|header_value|list_.*|map_.*)$'
ORDER BY proname, pg_get_function_identity_arguments(oid) COLLATE "C";

SET client_min_messages = warning;
DELETE FROM p;
DROP SERVER options;
DROP SCHEMA options CASCADE;
DROP FOREIGN DATA WRAPPER inert CASCADE;
