CREATE ROLE migrator LOGIN;
CREATE ROLE reader LOGIN;
ALTER ROLE reader SET default_transaction_read_only = on;
ALTER ROLE reader SET statement_timeout = '30s';
CREATE DATABASE shop OWNER migrator;
REVOKE TEMPORARY ON DATABASE shop FROM PUBLIC;

\connect shop migrator
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader;
CREATE TABLE orders (id integer PRIMARY KEY, dollars numeric);
INSERT INTO orders VALUES (1, 19.99), (2, 5.00);

-- The model's SQL runs in here, with the caller's rights. A cursor takes one statement, and a function
-- cannot end its transaction, so a COMMIT is an error and the transaction stays read-only.
CREATE FUNCTION json_rows(query text) RETURNS SETOF json LANGUAGE plpgsql AS $$
DECLARE
	found_row record;
BEGIN
	FOR found_row IN EXECUTE query LOOP
		RETURN NEXT row_to_json(found_row);
	END LOOP;
END
$$;
