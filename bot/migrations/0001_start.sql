-- The same statements run on SQLite and Postgres, so there are only TEXT and BIGINT columns.
-- Times are milliseconds since 1970.

CREATE TABLE repositories (
    id BIGINT PRIMARY KEY,
    installation BIGINT NOT NULL,
    about TEXT NOT NULL,
    ledger TEXT NOT NULL DEFAULT '{}',
    due_at BIGINT NOT NULL,
    paused_until BIGINT NOT NULL DEFAULT 0,
    claimed_by TEXT,
    claimed_until BIGINT NOT NULL DEFAULT 0,
    -- Why the App cannot work here at all.
    parked TEXT,
    -- Why the last pass failed, and how many have in a row.
    trouble TEXT,
    failures BIGINT NOT NULL DEFAULT 0,
    -- The images that its releases wait for, and when any replica is next to probe them.
    watched TEXT NOT NULL DEFAULT '[]',
    watched_until BIGINT NOT NULL DEFAULT 0,
    probe_at BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX repositories_due ON repositories (due_at, id);
CREATE INDEX repositories_claimed ON repositories (claimed_until) WHERE claimed_by IS NOT NULL;
CREATE INDEX repositories_watched ON repositories (watched_until);

CREATE TABLE releases (
    repository BIGINT NOT NULL,
    tag TEXT NOT NULL,
    finished BIGINT NOT NULL,
    -- Zero until it is published.
    published_at BIGINT NOT NULL DEFAULT 0,
    record TEXT NOT NULL,
    PRIMARY KEY (repository, tag)
);
CREATE INDEX releases_published ON releases (published_at);

-- Comments with commands. A row stays for good, so that no command runs twice.
CREATE TABLE comments (
    repository BIGINT NOT NULL,
    name TEXT NOT NULL,
    comment TEXT NOT NULL,
    -- Set together with the decisions that the commands made.
    answer TEXT,
    answered BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (repository, name)
);

CREATE TABLE deliveries (
    id TEXT PRIMARY KEY,
    received_at BIGINT NOT NULL
);
CREATE INDEX deliveries_received ON deliveries (received_at);
