-- The JSON in `repositories.ledger` and `releases.record` has a new shape. undraft converts it when it finds this row,
-- and removes the row in the same transaction.
CREATE TABLE conversions (format BIGINT PRIMARY KEY);
INSERT INTO conversions (format) VALUES (1);

-- A replica of the earlier version names this column whenever it claims a repository, so it can no longer write the
-- old shape.
ALTER TABLE repositories RENAME COLUMN failures TO failed_passes;
