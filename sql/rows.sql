-- From a value's fields to a row's columns.
\pset tuples_only on
\pset format unaligned
\pset null NULL
CREATE SCHEMA rows;
SET search_path = rows;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'iso_8601';
CREATE SERVER rows FOREIGN DATA WRAPPER kafka_sink_broker OPTIONS (bootstrap_servers '127.0.0.1:1');

-- The row that a message gives in a table of those columns, or its error's code and hint.
CREATE FUNCTION store(columns text, value text, options jsonb = '{}') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format('CREATE TABLE t (%s)', columns);
    INSERT INTO kafka_sink.pipeline (name, server, topics, target, options, enabled)
    VALUES ('rows', 'rows', '{topic}', 't', options, false);
    PERFORM kafka_sink.ingest(pipeline => 'rows', payloads => ARRAY[convert_to(value, 'UTF8')]);
    SELECT t::text INTO result FROM t
    UNION ALL
    SELECT concat_ws(' ', d.stage, d.sqlstate, substring(d.error, 'HINT: (.*)'))
    FROM kafka_sink.dead_letter d WHERE pipeline = 'rows';
    DELETE FROM kafka_sink.pipeline WHERE name = 'rows';
    DROP TABLE t;
    RETURN result;
END $$;
CREATE FUNCTION cell(type text, value text, options jsonb = '{}') RETURNS text
RETURN store('v ' || type, '{"v": ' || value || '}', options);

-- An exact name wins; an ambiguous one is an error, and so is a value of which nothing is stored
SELECT columns, value, store(columns, value)
FROM (VALUES ('ab int', '{"AB": 1, "ab": 2, "Ab": 3}'), ('ab int', '{"AB": 1, "Ab": 3}'),
             ('ab int, "AB" int', '{"AB": 1}'), ('ab int, "AB" int', '{"Ab": 1}'),
             ('ab int', '{"other": 1}'), ('ab int', '{}'), ('ab int', '[1]')) cases (columns, value);

-- unknown_fields applies inside a composite too
CREATE TYPE pair AS (a int, b text);
SELECT choice, cell('pair', '{"A": 1, "c": 2}', jsonb_build_object('unknown_fields', choice))
FROM unnest('{ignore, error}'::text[]) choice;

-- Values
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
SELECT type, value, cell(type, value)
FROM (VALUES ('int', '4E+3'), ('int', '1.5'), ('positive', '1'), ('positive', '0'),
             ('bytea', '"aGk="'), ('jsonb', 'null'), ('json', '{"b":1,"a":2}'),
             ('int[]', '[[1, 2], [3, 4]]'), ('int[]', '[[1, 2], [3]]'), ('int[]', '"{1,2}"'),
             ('pair', '"(1,x)"'), ('int4range', '[1, 2]'), ('point', '{"x": 1, "y": 2.5}'),
             ('bit', 'true'), ('bit varying', 'false')) cases (type, value);

-- No unit and no order of fields is guessed
SELECT type, value, cell(type, value)
FROM (VALUES ('timestamptz', '999999999'), ('timestamptz', '1000000000'), ('timestamptz', '9999999999'),
             ('timestamptz', '10000000000'), ('timestamptz', '253402300799999'),
             ('timestamptz', '253402300800000'), ('date', '19675'), ('time', '1'), ('interval', '90'),
             ('timestamptz', '"now"'), ('date', '"today"'), ('time', '"now"'), ('date', '"01/02/2024"'),
             ('date', '"2 Jan 2024"')) cases (type, value);

-- An array's text follows the same rules
SELECT type, value, cell(type, value)
FROM (VALUES ('timestamp[]', '"{{2024-01-02T00:00:00+05},{NULL}}"'), ('date[]', '"[0:0]={2024-01-02}"'),
             ('date[]', '"{}"'), ('date[]', '"{today}"'), ('date[]', '"{01/02/03}"')) cases (type, value);

-- epoch_units
SELECT type, value, unit, cell(type, value, jsonb_build_object('epoch_units', jsonb_build_object('v', unit)))
FROM (VALUES ('timestamptz', '19675', 'days'), ('timestamptz', '1700000000', 's'),
             ('timestamptz', '1700000000', 'ms'), ('timestamptz', '1700000000123456', 'us'),
             ('timestamptz', '1700000000123456789', 'ns'), ('timestamptz', '-0.25', 's'),
             ('timestamptz', '"1700000000.5"', 's'), ('timestamptz', '"2024-01-02T03:04:05Z"', 's'),
             ('timestamptz', '1e30', 's'), ('timestamptz[]', '[0, 60]', 's'), ('date', '19675', 'days'),
             ('time', '3600500', 'ms'), ('interval', '1500', 'ms')) cases (type, value, unit);

-- time_zone moves instants, but not calendar days
SELECT type, value, cell(type, value, options::jsonb || '{"time_zone": "Etc/GMT+5"}')
FROM (VALUES ('timestamptz', '"2024-01-02 00:00"', '{}'), ('timestamp', '"2024-01-02 00:00"', '{}'),
             ('timestamp', '"2024-01-02T00:00Z"', '{}'), ('date', '"2024-01-02T00:00:00Z"', '{}'),
             ('time', '"12:00:00Z"', '{}'), ('date', '86400', '{"epoch_units": {"v": "s"}}'),
             ('date', '1', '{"epoch_units": {"v": "days"}}')) cases (type, value, options);

-- nul
SELECT choice, replace(cell('text', '"a\u0000b"', jsonb_build_object('nul', choice)), U&'\FFFD', '<FFFD>')
FROM unnest('{error, strip, replace}'::text[]) choice;

SET client_min_messages = warning;
DROP SERVER rows;
DROP SCHEMA rows CASCADE;
