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
