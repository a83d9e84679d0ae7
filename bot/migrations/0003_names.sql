-- The id that each OWNER and OWNER/REPO of the configuration had when the App first saw it.
CREATE TABLE names (
    name TEXT PRIMARY KEY,
    id BIGINT NOT NULL
);
