\echo Use "ALTER EXTENSION pg_kafka_sink UPDATE" to load this file. \quit

-- The triggers would check each row as its owner, and start pipelines that were restored.
ALTER TABLE kafka_sink.pipeline DISABLE TRIGGER validate, DISABLE TRIGGER apply_change;

-- Owners

CREATE TYPE kafka_sink.bound_role;
CREATE FUNCTION kafka_sink.bound_role_in(cstring)
RETURNS kafka_sink.bound_role LANGUAGE c STABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'kafka_sink_bound_role_in';
CREATE FUNCTION kafka_sink.bound_role_out(kafka_sink.bound_role)
RETURNS cstring LANGUAGE c STABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'kafka_sink_bound_role_out';
CREATE TYPE kafka_sink.bound_role
	(INPUT = kafka_sink.bound_role_in, OUTPUT = kafka_sink.bound_role_out, LIKE = oid);
COMMENT ON TYPE kafka_sink.bound_role IS 'internal: a role, whatever it is renamed to';
COMMENT ON FUNCTION kafka_sink.bound_role_in IS 'internal: reads a bound_role';
COMMENT ON FUNCTION kafka_sink.bound_role_out IS 'internal: writes a bound_role';

CREATE FUNCTION kafka_sink.is_own(owner kafka_sink.bound_role)
RETURNS boolean LANGUAGE c STABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'kafka_sink_is_own';
COMMENT ON FUNCTION kafka_sink.is_own IS 'internal: as can_act_as';

-- A permit knows which role was meant, even if another one has that name by now.
ALTER TABLE kafka_sink.pipeline ADD COLUMN owner_role kafka_sink.bound_role;
UPDATE kafka_sink.pipeline p SET owner_role = coalesce(
	(SELECT coalesce(r.rolname, '') FROM kafka_sink.permit
	 LEFT JOIN pg_catalog.pg_roles r ON r.oid = permit.owner WHERE pipeline_id = p.id),
	p.owner)::text::kafka_sink.bound_role;
ALTER TABLE kafka_sink.pipeline ALTER COLUMN owner_role SET NOT NULL;
ALTER POLICY own ON kafka_sink.pipeline USING (kafka_sink.is_own(owner_role));

-- What a script grants counts as the extension's own, which pg_dump leaves out.  Only the grant to
-- pg_monitor is that, so the record of initial privileges is put right afterwards.
DO $$
DECLARE
	schema_id oid := 'kafka_sink'::pg_catalog.regnamespace;
	role_name name;
BEGIN
	FOR role_name IN
		SELECT DISTINCT r.rolname
		FROM kafka_sink.pipeline p JOIN pg_catalog.pg_roles r ON r.rolname = p.owner_role::text
		WHERE NOT r.rolsuper AND pg_catalog.has_schema_privilege('public', schema_id, 'USAGE')
	LOOP
		EXECUTE pg_catalog.format('GRANT USAGE ON SCHEMA kafka_sink TO %I', role_name);
	END LOOP;
	REVOKE USAGE ON SCHEMA kafka_sink FROM PUBLIC;
	GRANT USAGE ON SCHEMA kafka_sink TO pg_monitor;

	UPDATE pg_catalog.pg_init_privs SET initprivs = (
		SELECT pg_catalog.acldefault('n', nspowner) ||
			   pg_catalog.makeaclitem('pg_monitor'::pg_catalog.regrole, nspowner, 'USAGE', false)
		FROM pg_catalog.pg_namespace WHERE oid = schema_id)
	WHERE classoid = 'pg_catalog.pg_namespace'::pg_catalog.regclass AND objoid = schema_id;
	DELETE FROM pg_catalog.pg_shdepend
	WHERE classid = 'pg_catalog.pg_namespace'::pg_catalog.regclass AND objid = schema_id
	  AND dbid = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
	  AND deptype = 'i';
END
$$;

-- Dead letters and deleted keys

ALTER TABLE kafka_sink.dead_letter ADD COLUMN omitted_bytes int;

CREATE TABLE kafka_sink.deleted_key (
	pipeline_id uuid,
	digest bytea,
	expires_at timestamptz NOT NULL,
	version text NOT NULL,
	is_own_version boolean NOT NULL,
	topic text COLLATE "C",
	partition int,
	kafka_offset bigint,
	kafka_timestamp timestamptz,
	CONSTRAINT deleted_key_by_pipeline PRIMARY KEY (pipeline_id, digest)
) USING heap;
CREATE INDEX deleted_key_by_expiry ON kafka_sink.deleted_key (pipeline_id, expires_at);
COMMENT ON TABLE kafka_sink.deleted_key IS 'internal: the last versions of deleted rows';
SELECT pg_catalog.pg_extension_config_dump('kafka_sink.deleted_key', '');
ALTER TABLE kafka_sink.deleted_key ENABLE ROW LEVEL SECURITY;

-- Replicas

CREATE TABLE kafka_sink.seen_table (
	pipeline_id uuid,
	name text COLLATE "C",
	changed_at timestamptz NOT NULL,
	relation oid NOT NULL,
	topic text COLLATE "C",
	first_position bigint NOT NULL,
	fields jsonb NOT NULL,
	last_column smallint NOT NULL,
	departures jsonb NOT NULL,
	doubts jsonb NOT NULL,
	CONSTRAINT seen_table_by_pipeline PRIMARY KEY (pipeline_id, name)
) USING heap;
COMMENT ON TABLE kafka_sink.seen_table IS 'internal: what events have shown of a source''s table';
ALTER TABLE kafka_sink.seen_table ENABLE ROW LEVEL SECURITY;

-- Steps

CREATE FUNCTION kafka_sink.rollup(msg kafka_sink.message, config jsonb DEFAULT '{}')
RETURNS kafka_sink.message LANGUAGE c VOLATILE STRICT
AS 'MODULE_PATHNAME', 'kafka_sink_builtin';
COMMENT ON FUNCTION kafka_sink.rollup(kafka_sink.message, jsonb) IS
	'keeps a table equal to a query over the messages; works only inside a pipeline';

-- From PostgreSQL 18, NOT NULL constraints have names, which the new table needs.
ALTER TABLE kafka_sink.dedupe_state DROP CONSTRAINT dedupe_state_by_pipeline,
	ALTER pipeline_id DROP NOT NULL, ALTER expires_at DROP NOT NULL;
ALTER TABLE kafka_sink.dedupe_state RENAME TO old_dedupe_state;
CREATE TABLE kafka_sink.dedupe_state (
	high bigint,
	low bigint,
	pipeline_id uuid NOT NULL,
	expires_at timestamptz NOT NULL,
	kafka_offset bigint,
	partition int,
	topic text COLLATE "C",
	CONSTRAINT dedupe_state_by_digest PRIMARY KEY (high, low)
) USING heap;
INSERT INTO kafka_sink.dedupe_state
SELECT pg_catalog.substring(bits, 1, 64)::bit(64)::bigint,
	   pg_catalog.substring(bits, 65, 64)::bit(64)::bigint,
	   pipeline_id, expires_at, kafka_offset, partition, topic
FROM kafka_sink.old_dedupe_state,
	 LATERAL (SELECT ('x' || pg_catalog.encode(digest, 'hex'))::bit(128) #
					 ('x' || pg_catalog.replace(pipeline_id::text, '-', ''))::bit(128)) key(bits);
ALTER EXTENSION pg_kafka_sink DROP TABLE kafka_sink.old_dedupe_state;
DROP TABLE kafka_sink.old_dedupe_state;
CREATE INDEX dedupe_state_by_pipeline ON kafka_sink.dedupe_state (pipeline_id, expires_at);
COMMENT ON TABLE kafka_sink.dedupe_state IS 'internal: what dedupe steps have seen';
SELECT pg_catalog.pg_extension_config_dump('kafka_sink.dedupe_state', '');
ALTER TABLE kafka_sink.dedupe_state ENABLE ROW LEVEL SECURITY;

-- Reasons for skipping, stop_at and retention

ALTER TABLE kafka_sink.progress ADD COLUMN skipped_by jsonb, ADD COLUMN stop_offset bigint;
UPDATE kafka_sink.progress SET skipped_by = pg_catalog.jsonb_build_object('unknown', skipped)
WHERE skipped > 0;
ALTER TABLE kafka_sink.worker_record ADD COLUMN is_finished boolean;
COMMENT ON VIEW kafka_sink.schema_change IS 'each statement by which a pipeline has created, altered or dropped a table';

-- Which table ignored a field is known only where there is just one.
UPDATE kafka_sink.ignored_field SET names = (
	SELECT coalesce(pg_catalog.jsonb_agg(p.target || '.' || field), '[]')
	FROM pg_catalog.jsonb_array_elements_text(names) field)
FROM kafka_sink.pipeline p
WHERE p.id = pipeline_id AND p.target IS NOT NULL AND NOT p.processors @? '$[*].route'
  AND NOT p.processors @? '$[*].children' AND NOT p.processors @? '$[*].*.topic_prefix';

CREATE TABLE kafka_sink.rollup_cutoff (
	pipeline_id uuid,
	rollup text COLLATE "C",
	key int NOT NULL,
	cutoff bigint NOT NULL,
	CONSTRAINT rollup_cutoff_by_pipeline PRIMARY KEY (pipeline_id, rollup)
) USING heap;
COMMENT ON TABLE kafka_sink.rollup_cutoff IS 'internal: up to where retention has deleted the groups of roll-ups';
SELECT pg_catalog.pg_extension_config_dump('kafka_sink.rollup_cutoff', '');
ALTER TABLE kafka_sink.rollup_cutoff ENABLE ROW LEVEL SECURITY;

-- The view is replaced, not dropped, since users' views may depend on it.
ALTER FUNCTION kafka_sink.step_state RENAME TO old_step_state;
CREATE FUNCTION kafka_sink.step_state(id uuid)
RETURNS TABLE (step int, sees_writes boolean, calls bigint, failures bigint, cache_hits bigint,
			   seconds float8, changed bigint)
LANGUAGE c STRICT ROWS 10
AS 'MODULE_PATHNAME', 'kafka_sink_step_state';
COMMENT ON FUNCTION kafka_sink.step_state IS 'internal: see step_status';
CREATE OR REPLACE VIEW kafka_sink.step_status WITH (security_invoker) AS
SELECT p.name AS pipeline, e.step::int, f.key AS processor, f.value ->> 'metric_id' AS metric_id,
	   s.sees_writes, s.calls, s.failures, s.cache_hits, s.total_time, s.changed
FROM kafka_sink.pipeline p,
	 jsonb_path_query(p.processors, 'strict $[*] ? (@.type() == "object")', silent => true)
		WITH ORDINALITY e(entry, step),
	 jsonb_each(e.entry - 'when' - 'sees_writes' - 'columns') f,
	 LATERAL (SELECT bool_or(sees_writes) AS sees_writes, coalesce(sum(calls), 0)::bigint AS calls,
					 coalesce(sum(failures), 0)::bigint AS failures,
					 coalesce(sum(cache_hits), 0)::bigint AS cache_hits,
					 make_interval(secs => coalesce(sum(seconds), 0)) AS total_time,
					 coalesce(sum(changed), 0)::bigint AS changed
			  FROM kafka_sink.step_state(p.id) WHERE step = e.step) s;
DROP FUNCTION kafka_sink.old_step_state;

CREATE OR REPLACE VIEW kafka_sink.status WITH (security_invoker) AS
SELECT p.name AS pipeline, s.state, l.lag,
	   CASE WHEN s.oldest_waiting IS NOT NULL
			THEN greatest(clock_timestamp() - s.oldest_waiting, '0')
			WHEN s.state IN ('running', 'finished') THEN '0' END AS lag_time,
	   round(s.rate::numeric, 1)::float8 AS rate,
	   c.written + c.skipped + c.dead_letters AS consumed, c.written, c.skipped, c.dead_letters,
	   s.ignored_fields, s.last_error, s.last_error_at, c.last_commit_at,
	   (SELECT nullif(newest, '-infinity') FROM kafka_sink.applied_transaction
		WHERE pipeline_id = p.id AND p.options ? 'transactions' ORDER BY age LIMIT 1) AS complete_until,
	   (SELECT coalesce(jsonb_object_agg(key, total), '{}')
		FROM (SELECT key, sum(value::bigint) AS total FROM kafka_sink.progress, jsonb_each(skipped_by)
			  WHERE pipeline_id = p.id AND skipped > 0 GROUP BY key) reasons) AS skipped_by
FROM kafka_sink.pipeline p,
	 kafka_sink.pipeline_state(p.id) s,
	 LATERAL (SELECT CASE WHEN sum(lag) > 0 THEN sum(lag)::bigint
						  WHEN s.oldest_waiting IS NOT NULL THEN 1
						  WHEN s.state IN ('running', 'finished') THEN 0 END AS lag
			  FROM kafka_sink.partition_status WHERE pipeline = p.name) l,
	 LATERAL (SELECT coalesce(sum(written), 0)::bigint AS written,
					 coalesce(sum(skipped), 0)::bigint AS skipped,
					 coalesce(sum(dead_letters), 0)::bigint AS dead_letters,
					 max(committed_at) AS last_commit_at
			  FROM kafka_sink.progress WHERE pipeline_id = p.id) c;

CREATE OR REPLACE VIEW kafka_sink.topic_status WITH (security_invoker) AS
SELECT p.name AS pipeline, t.*,
       (SELECT coalesce(jsonb_object_agg(key, total), '{}')
        FROM (SELECT key, sum(value::bigint) AS total FROM kafka_sink.progress, jsonb_each(skipped_by)
              WHERE pipeline_id = p.id AND topic = t.topic GROUP BY key) reasons) AS skipped_by
FROM kafka_sink.pipeline p,
     LATERAL (SELECT topic, max(state) AS state,
                     CASE WHEN sum(lag) > 0 THEN sum(lag)::bigint
                          WHEN max(state) IN ('running', 'finished') THEN 0 END AS lag,
                     sum(written)::bigint AS written, sum(skipped)::bigint AS skipped,
                     sum(dead_letters)::bigint AS dead_letters, max(last_error) AS last_error
              FROM (SELECT topic, NULL::text AS state, NULL::bigint AS lag,
                           written, skipped, dead_letters, NULL::text AS last_error
                    FROM kafka_sink.progress WHERE pipeline_id = p.id
                    UNION ALL
                    SELECT topic, NULL, lag, NULL, NULL, NULL, NULL
                    FROM kafka_sink.partition_status WHERE pipeline = p.name
                    UNION ALL
                    SELECT topic, state, NULL, NULL, NULL, NULL, last_error
                    FROM kafka_sink.topic_state(p.id)) known
              GROUP BY topic HAVING count(written) > 0) t;

-- Stored pipelines get the values that used to be the defaults

-- Sets an option that is absent or null.
CREATE FUNCTION kafka_sink.with_default(options jsonb, name text, value jsonb) RETURNS jsonb
LANGUAGE sql
RETURN CASE WHEN pg_catalog.jsonb_typeof(options) = 'object' AND options ->> name IS NULL
			THEN options || pg_catalog.jsonb_build_object(name, value) ELSE options END;

-- The same for a pipeline, and for each entry of "tables" that has null in place of the pipeline's.
CREATE FUNCTION kafka_sink.with_table_default(options jsonb, name text, value jsonb) RETURNS jsonb
LANGUAGE sql
RETURN kafka_sink.with_default(options, name, value) ||
	CASE WHEN pg_catalog.jsonb_typeof(options -> 'tables') = 'object' AND options -> 'tables' <> '{}'
		 THEN (SELECT pg_catalog.jsonb_build_object('tables', pg_catalog.jsonb_object_agg(t.key,
						  CASE WHEN t.value ? name THEN kafka_sink.with_default(t.value, name, $3)
							   ELSE t.value END))
			   FROM pg_catalog.jsonb_each(options -> 'tables') t)
		 ELSE '{}' END;

UPDATE kafka_sink.pipeline SET options = '{}' WHERE options = 'null';

UPDATE kafka_sink.pipeline
SET options = kafka_sink.with_table_default(options, 'unknown_fields', '"ignore"')
WHERE options -> 'follow_schema' IS DISTINCT FROM 'true';

UPDATE kafka_sink.pipeline
SET options = kafka_sink.with_table_default(options, 'update_new_rows', 'false')
WHERE options @? '$.update.*' OR options @? '$.tables.*.update.*';

UPDATE kafka_sink.pipeline
SET options = kafka_sink.with_default(options, 'remember_deletes', '0')
WHERE options ? 'version_column' OR options @? '$.tables.*.version_column';

UPDATE kafka_sink.pipeline
SET options = kafka_sink.with_default(options, 'dead_letter_payload', '"keep"')
WHERE processors @? '$[*].mask' OR processors @? '$[*].hash';

UPDATE kafka_sink.pipeline
SET options = kafka_sink.with_default(options, 'allowed_tables', '".*"')
WHERE processors @? '$[*].*.topic_prefix'
   OR processors @? '$[*].route ? (!exists(@.tables) && (@.by != "topic" || exists(@.expression)))';

UPDATE kafka_sink.pipeline
SET options = pg_catalog.jsonb_set(options, '{protobuf,unknown_fields}', '"ignore"')
WHERE pg_catalog.jsonb_typeof(options -> 'protobuf') = 'object';

CREATE FUNCTION kafka_sink.keep_history() RETURNS trigger LANGUAGE c
AS 'MODULE_PATHNAME', 'kafka_sink_keep_history';
COMMENT ON FUNCTION kafka_sink.keep_history IS 'internal: adds the versions of a table''s rows to its history';

CREATE FUNCTION kafka_sink.alter_history() RETURNS event_trigger LANGUAGE c
AS 'MODULE_PATHNAME', 'kafka_sink_alter_history';
COMMENT ON FUNCTION kafka_sink.alter_history IS 'internal: alters a history as its table was altered';

CREATE EVENT TRIGGER kafka_sink_alter_history ON ddl_command_end WHEN TAG IN ('ALTER TABLE')
EXECUTE FUNCTION kafka_sink.alter_history();
ALTER EVENT TRIGGER kafka_sink_alter_history ENABLE ALWAYS;

CREATE FUNCTION kafka_sink.wait_for_source(pipeline text, server name DEFAULT NULL,
										   timeout interval DEFAULT '5 min', slot name DEFAULT NULL)
RETURNS void LANGUAGE c
AS 'MODULE_PATHNAME', 'kafka_sink_wait_for_source';
COMMENT ON FUNCTION kafka_sink.wait_for_source IS 'returns once a replica has all that its source has committed';

CREATE FUNCTION kafka_sink.copy_sequences(pipeline text, server name DEFAULT NULL)
RETURNS TABLE (sequence text, last_value bigint)
LANGUAGE c ROWS 100
AS 'MODULE_PATHNAME', 'kafka_sink_copy_sequences';
COMMENT ON FUNCTION kafka_sink.copy_sequences IS 'gives a replica the sequences of its source, at their values';

CREATE FUNCTION kafka_sink.missing_ddl(pipeline text, server name DEFAULT NULL)
RETURNS TABLE (relation text, kind text, statement text)
LANGUAGE c ROWS 100
AS 'MODULE_PATHNAME', 'kafka_sink_missing_ddl';
COMMENT ON FUNCTION kafka_sink.missing_ddl IS 'statements for the indexes, constraints and defaults that a replica lacks';

-- A hypertable whose key has more columns than its change events' kept a row for each version.
UPDATE kafka_sink.pipeline p SET key_columns = (
	SELECT pg_catalog.array_agg(a.attname::text ORDER BY a.attnum)
	FROM pg_catalog.pg_index i
	JOIN pg_catalog.pg_class c ON c.oid = i.indrelid AND c.relkind = 'r' AND c.relhassubclass
	JOIN pg_catalog.pg_attribute a
		ON a.attrelid = c.oid AND a.attnum = ANY ((i.indkey::int2[])[:i.indnkeyatts - 1])
	WHERE c.oid = pg_catalog.to_regclass(p.target) AND i.indisprimary AND i.indnkeyatts > 1)
WHERE key_columns IS NULL AND NOT processors @? '$[*].route' AND NOT processors @? '$[*].*.topic_prefix'
  AND EXISTS (SELECT FROM pg_catalog.unnest(
				  '{debezium,maxwell,canal,goldengate,dms,cockroach}'::text[]) step
			  WHERE processors @? pg_catalog.format('$[*].%s', step)::jsonpath);

-- Tables with equal rows need no mention any more.
UPDATE kafka_sink.pipeline SET processors = (
	SELECT pg_catalog.jsonb_agg(
		CASE WHEN pg_catalog.jsonb_typeof(step -> 'debezium') = 'object'
			 THEN step #- '{debezium,copies}' ELSE step END ORDER BY position)
	FROM pg_catalog.jsonb_array_elements(processors) WITH ORDINALITY s(step, position))
WHERE processors @? '$[*].debezium.copies';

-- These had no effect on a lookup in this database, and are refused now.
UPDATE kafka_sink.pipeline SET processors = (
	SELECT pg_catalog.jsonb_agg(
		CASE WHEN pg_catalog.jsonb_typeof(step -> 'lookup') = 'object'
				  AND step #>> '{lookup,server}' IS NULL
			 THEN pg_catalog.jsonb_set(step, '{lookup}', (step -> 'lookup') -
				  '{timeout_ms,concurrency,max_reply_bytes,retries,tolerate,on_outage}'::text[])
			 ELSE step END ORDER BY position)
	FROM pg_catalog.jsonb_array_elements(processors) WITH ORDINALITY s(step, position))
WHERE processors @? 'strict $[*] ? (exists(@.lookup))';

DROP FUNCTION kafka_sink.with_table_default, kafka_sink.with_default;

ALTER TABLE kafka_sink.pipeline ENABLE ALWAYS TRIGGER validate, ENABLE ALWAYS TRIGGER apply_change;

CREATE TABLE kafka_sink.table_doubt (
    pipeline_id uuid NOT NULL,
    relation regclass NOT NULL,
    reason text NOT NULL,
    id uuid,
    CONSTRAINT table_doubt_by_pipeline PRIMARY KEY (pipeline_id, relation, id)
) USING heap;
COMMENT ON TABLE kafka_sink.table_doubt IS 'internal: see table_status';
SELECT pg_catalog.pg_extension_config_dump('kafka_sink.table_doubt', '');
ALTER TABLE kafka_sink.table_doubt ENABLE ROW LEVEL SECURITY;

DROP FUNCTION kafka_sink.compare(text, name);
CREATE FUNCTION kafka_sink.compare(pipeline text, server name DEFAULT NULL,
								   relation regclass DEFAULT NULL)
RETURNS TABLE (relation text, source_rows bigint, replica_rows bigint, equal boolean,
			   differing_keys jsonb, problem text,
			   missing_rows bigint, extra_rows bigint, changed_rows bigint)
LANGUAGE c ROWS 100
AS 'MODULE_PATHNAME', 'kafka_sink_compare';
COMMENT ON FUNCTION kafka_sink.compare IS 'whether each table of a pipeline holds what its source does';

CREATE POLICY own ON kafka_sink.table_doubt FOR SELECT
    USING (pipeline_id IN (SELECT id FROM kafka_sink.pipeline));

CREATE TABLE kafka_sink.verified_table (
    pipeline_id uuid,
    relation regclass,
    source_schema text,
    source_name text,
    source_id oid NOT NULL,
    source_storage bigint NOT NULL,
    source_columns bytea,
    decimal_scales jsonb,
    fingerprint bigint NOT NULL,
    cascade_count bigint NOT NULL,
    state text NOT NULL,
    reason text,
    problem text,
    is_adopted boolean NOT NULL,
    verified_at timestamptz,
    due_at timestamptz NOT NULL,
    position bytea,
    is_incomplete boolean NOT NULL,
    events_at_repair bigint,
    CONSTRAINT verified_table_by_pipeline PRIMARY KEY (pipeline_id, relation)
) USING heap;
COMMENT ON TABLE kafka_sink.verified_table IS 'internal: see table_status; never dumped';
CREATE TRIGGER stay_local BEFORE INSERT OR UPDATE OR DELETE ON kafka_sink.verified_table
    FOR EACH ROW EXECUTE FUNCTION kafka_sink.ignore_row();
ALTER TABLE kafka_sink.verified_table ENABLE REPLICA TRIGGER stay_local;
ALTER TABLE kafka_sink.verified_table ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON kafka_sink.verified_table FOR SELECT
    USING (pipeline_id IN (SELECT id FROM kafka_sink.pipeline));

-- A topic is PREFIX.[DATABASE.]SCHEMA.TABLE, with an underscore for what it cannot spell.
CREATE VIEW kafka_sink.table_status WITH (security_invoker) AS
SELECT p.name AS pipeline, t.*
FROM kafka_sink.pipeline p,
     jsonb_path_query_first(p.processors, '$[*].*.topic_prefix') prefix,
     LATERAL (
         WITH verified AS (
             SELECT * FROM kafka_sink.verified_table
             WHERE pipeline_id = p.id AND p.options ? 'source'),
         topics AS (
             SELECT topic, substr(topic, length(prefix #>> '{}') + 2) AS path, max(error) AS error
             FROM (SELECT topic, NULL AS error FROM kafka_sink.progress WHERE pipeline_id = p.id
                   UNION ALL
                   SELECT topic, last_error FROM kafka_sink.topic_state(p.id)
                   WHERE state = 'stopped') known
             WHERE prefix IS NOT NULL GROUP BY topic),
         -- The highest rank gives the table its state.
         facts (relation, rank, state, reason, verified_at) AS (
             SELECT c.oid, CASE WHEN error IS NULL THEN 0 ELSE 5 END,
                    CASE WHEN error IS NOT NULL THEN 'stopped'
                         WHEN p.options ? 'source' THEN 'suspect' ELSE 'ok' END,
                    coalesce(error, CASE WHEN p.options ? 'source'
                                         THEN 'the table has not been found in the source' END),
                    NULL::timestamptz
             FROM topics
                  CROSS JOIN unnest(ARRAY[path, substr(path, strpos(path, '.') + 1)]) spelling
                  JOIN (pg_class c JOIN pg_namespace n ON n.oid = relnamespace)
                    ON regexp_replace(nspname || '.' || relname, '[^a-zA-Z0-9._-]', '_', 'g')
                       = spelling COLLATE "C"
             WHERE relkind IN ('r', 'p', 'f', 'v')
             UNION ALL
             SELECT relation, 2, 'suspect', reason, NULL
             FROM kafka_sink.table_doubt WHERE pipeline_id = p.id
             UNION ALL
             SELECT relation, CASE WHEN problem IS NOT NULL THEN 4 WHEN state = 'ok' THEN 1 ELSE 3 END,
                    CASE WHEN problem IS NULL THEN state ELSE 'suspect' END,
                    coalesce(problem, reason), verified_at
             FROM verified),
         tables AS (
             SELECT DISTINCT ON (relation) relation, state, reason,
                    max(verified_at) OVER (PARTITION BY relation) AS verified_at
             FROM facts ORDER BY relation, rank DESC, reason)
         SELECT nullif(relation, 0)::regclass AS relation, state, reason, verified_at
         FROM tables WHERE relation = 0 OR relation IN (SELECT oid FROM pg_class)) t;
COMMENT ON VIEW kafka_sink.table_status IS 'whether each table of a replica can be trusted';
GRANT SELECT ON kafka_sink.table_doubt, kafka_sink.verified_table, kafka_sink.table_status TO PUBLIC;

CREATE FUNCTION kafka_sink.repair(pipeline text, relation regclass DEFAULT NULL)
RETURNS void LANGUAGE c
AS 'MODULE_PATHNAME', 'kafka_sink_repair';
COMMENT ON FUNCTION kafka_sink.repair IS 'has a pipeline make its tables equal to the source''s';

CREATE FUNCTION kafka_sink.trust(pipeline text, relation regclass DEFAULT NULL)
RETURNS void LANGUAGE c
AS 'MODULE_PATHNAME', 'kafka_sink_trust';
COMMENT ON FUNCTION kafka_sink.trust IS 'clears the doubts that events have cast on a replica''s tables';

ALTER FUNCTION kafka_sink.metrics RENAME TO earlier_metrics;
CREATE FUNCTION kafka_sink.metrics()
RETURNS TABLE (database text, pipeline text, running int, failed int, paused int, lag bigint,
               lag_seconds float8, written_total bigint, skipped_total bigint,
               dead_letters bigint, gaps_total bigint, stopped_topics bigint,
               suspect_tables bigint, repairing_tables bigint)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp ROWS 10
AS $$
    WITH asked AS MATERIALIZED (SELECT * FROM kafka_sink.idle_lag())
    SELECT current_database(), s.pipeline,
           (state IN ('running', 'finished'))::int, (state = 'failed')::int, (state = 'paused')::int,
           coalesce(asked.lag, s.lag), extract(epoch FROM lag_time), written, skipped,
           (SELECT count(*) FROM kafka_sink.dead_letter d WHERE d.pipeline_id = p.id),
           (SELECT count(*) FROM kafka_sink.lost_range r WHERE r.pipeline_id = p.id),
           (SELECT count(*) FROM kafka_sink.topic_state(p.id) t WHERE t.state = 'stopped'),
           tables.suspect, tables.repairing
    FROM kafka_sink.status s JOIN kafka_sink.pipeline p ON p.name = s.pipeline
         LEFT JOIN asked USING (id),
         LATERAL (SELECT count(*) FILTER (WHERE t.state = 'suspect') AS suspect,
                         count(*) FILTER (WHERE t.state = 'repairing') AS repairing
                  FROM kafka_sink.table_status t WHERE t.pipeline = s.pipeline) tables
$$;
COMMENT ON FUNCTION kafka_sink.metrics IS 'numbers about each pipeline, for an exporter';
REVOKE ALL ON FUNCTION kafka_sink.metrics FROM PUBLIC;
GRANT EXECUTE ON FUNCTION kafka_sink.metrics TO pg_monitor;
DO $$
DECLARE
    reader text;
BEGIN
    FOR reader IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::pg_catalog.regrole::text END
        FROM pg_catalog.pg_proc, pg_catalog.aclexplode(proacl)
        WHERE oid = 'kafka_sink.earlier_metrics'::pg_catalog.regproc
    LOOP
        EXECUTE 'GRANT EXECUTE ON FUNCTION kafka_sink.metrics TO ' || reader;
    END LOOP;
END
$$;
DROP FUNCTION kafka_sink.earlier_metrics;
CREATE FUNCTION kafka_sink.pairs(msg kafka_sink.message, config jsonb DEFAULT '{}')
RETURNS kafka_sink.message LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'kafka_sink_builtin';
COMMENT ON FUNCTION kafka_sink.pairs(kafka_sink.message, jsonb) IS
	'turns a list of keys and values into an object';

CREATE FUNCTION kafka_sink.pairs(value jsonb, config jsonb DEFAULT '{}')
RETURNS jsonb LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'kafka_sink_builtin';
COMMENT ON FUNCTION kafka_sink.pairs(jsonb, jsonb) IS
	'turns a list of keys and values into an object';

CREATE FUNCTION kafka_sink.ingest(pipeline text, messages kafka_sink.message[],
								  OUT written bigint, OUT skipped bigint, OUT dead_letters bigint)
LANGUAGE c
AS 'MODULE_PATHNAME', 'kafka_sink_ingest_messages';
COMMENT ON FUNCTION kafka_sink.ingest(text, kafka_sink.message[]) IS
	'runs messages with topics, headers and timestamps through a pipeline, without a broker';

CREATE FUNCTION kafka_sink.dead_letter_text(letter kafka_sink.dead_letter)
RETURNS text LANGUAGE c STABLE STRICT COST 1000
AS 'MODULE_PATHNAME', 'kafka_sink_dead_letter_text';
COMMENT ON FUNCTION kafka_sink.dead_letter_text IS 'a dead letter''s key, value, headers and error, as text to search';

ALTER FUNCTION kafka_sink.peek RENAME TO peek_1_1;
CREATE FUNCTION kafka_sink.peek(server name, topic text, count int DEFAULT 10,
								value_format text DEFAULT 'json', key_format text DEFAULT 'auto',
								options jsonb DEFAULT '{}',
								since text DEFAULT NULL, until text DEFAULT NULL,
								key bytea DEFAULT NULL, partition int DEFAULT NULL)
RETURNS SETOF kafka_sink.message LANGUAGE c ROWS 10
AS 'MODULE_PATHNAME', 'kafka_sink_peek';
COMMENT ON FUNCTION kafka_sink.peek IS 'messages of a topic: the newest, or those of a range or a key';

ALTER FUNCTION kafka_sink.preview RENAME TO preview_1_1;
CREATE FUNCTION kafka_sink.preview(pipeline text, count int DEFAULT 10,
								   since text DEFAULT NULL, until text DEFAULT NULL,
								   key bytea DEFAULT NULL, partition int DEFAULT NULL)
RETURNS TABLE (topic text, partition int, kafka_offset bigint, outcome text, steps jsonb,
			   result jsonb, error text, reason text)
LANGUAGE c ROWS 10
AS 'MODULE_PATHNAME', 'kafka_sink_preview';
COMMENT ON FUNCTION kafka_sink.preview IS 'writes a pipeline''s next or earlier messages, shows each step, and rolls back';

-- A view of the user's may depend on an old declaration, which then stays as the user's own.
DO $do$
DECLARE
	old record;
BEGIN
	FOR old IN SELECT *, ('kafka_sink.' || name || '_1_1')::regproc AS function FROM (VALUES
		('peek', 'SELECT * FROM kafka_sink.peek($1, $2, $3, $4, $5, $6)'),
		('preview', 'SELECT topic, partition, kafka_offset, outcome, steps, result, error '
					'FROM kafka_sink.preview($1, $2)')) v(name, body)
	LOOP
		BEGIN
			EXECUTE pg_catalog.format('DROP FUNCTION %s', old.function);
		EXCEPTION WHEN dependent_objects_still_exist THEN
			EXECUTE pg_catalog.format('CREATE OR REPLACE FUNCTION %s(%s) RETURNS %s LANGUAGE sql AS %L',
									  old.function, pg_catalog.pg_get_function_arguments(old.function),
									  pg_catalog.pg_get_function_result(old.function), old.body);
			EXECUTE pg_catalog.format('ALTER EXTENSION pg_kafka_sink DROP FUNCTION %s', old.function);
		END;
	END LOOP;
END
$do$;
