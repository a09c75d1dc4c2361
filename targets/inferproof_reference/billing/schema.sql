CREATE TABLE IF NOT EXISTS charges (
    sequence          INTEGER PRIMARY KEY,
    request_id        TEXT NOT NULL UNIQUE,
    account           TEXT NOT NULL,
    created_at        INTEGER NOT NULL,
    route             TEXT NOT NULL,
    model             TEXT NOT NULL,
    batch_id          TEXT,
    outcome           TEXT NOT NULL,
    prompt_tokens     INTEGER NOT NULL,
    cached_tokens     INTEGER NOT NULL,
    completion_tokens INTEGER NOT NULL,
    cost              TEXT NOT NULL  -- an exact decimal
);
CREATE INDEX IF NOT EXISTS charges_by_account ON charges (account, sequence);

CREATE TABLE IF NOT EXISTS files (
    sequence   INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    account    TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    filename   TEXT NOT NULL,
    purpose    TEXT NOT NULL,
    content    BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS batches (
    sequence INTEGER PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    account  TEXT NOT NULL,
    status   TEXT NOT NULL,
    fields   TEXT NOT NULL  -- the batch object, as JSON
);
CREATE INDEX IF NOT EXISTS batches_by_status ON batches (status);

-- The lines of unfinished batches. A line's result and its charge are written in one transaction.
CREATE TABLE IF NOT EXISTS batch_lines (
    batch_id  TEXT NOT NULL,
    number    INTEGER NOT NULL,
    custom_id TEXT NOT NULL,
    succeeded INTEGER,  -- null until the line has run
    body      BLOB NOT NULL,
    result    BLOB,
    PRIMARY KEY (batch_id, number)
);
