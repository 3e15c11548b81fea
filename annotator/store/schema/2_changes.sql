-- The lead's changes. A row of any table with a `change` was added by that change, and is set
-- aside while it is undone. Change 0 is a rater's own work, or older than this table.

CREATE TABLE changes (
    key INTEGER PRIMARY KEY,
    what TEXT NOT NULL,
    reason TEXT,
    -- If it could flatter a result: what a report says of it, unless no label had been seen.
    disclosure TEXT,
    labels_seen INTEGER NOT NULL,
    -- For an undo: the change that it undid or brought back, which is never itself an undo.
    undoes INTEGER REFERENCES changes,
    undone_by INTEGER REFERENCES changes,
    -- As fine as a label's time, so that the two can be put in order.
    made_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))
);
CREATE INDEX changes_undone ON changes (undone_by) WHERE undone_by IS NOT NULL;

-- `change` can stand only while `needed` does.
CREATE TABLE needs (
    change INTEGER NOT NULL,
    needed INTEGER NOT NULL,
    PRIMARY KEY (change, needed)
) WITHOUT ROWID;

-- Each value that a change overwrote. `first` and `second` are the row's primary key.
CREATE TABLE edits (
    change INTEGER NOT NULL,
    table_name TEXT NOT NULL,
    column_name TEXT NOT NULL,
    first NOT NULL,
    second NOT NULL,
    before,
    after,
    PRIMARY KEY (change, table_name, column_name, first, second)
) WITHOUT ROWID;

ALTER TABLE sources ADD COLUMN change INTEGER NOT NULL DEFAULT 0;
ALTER TABLE texts ADD COLUMN change INTEGER NOT NULL DEFAULT 0;
ALTER TABLE verdicts ADD COLUMN change INTEGER NOT NULL DEFAULT 0;
ALTER TABLE reasonings ADD COLUMN change INTEGER NOT NULL DEFAULT 0;
ALTER TABLE draws ADD COLUMN change INTEGER NOT NULL DEFAULT 0;
-- Its draw's change, or the one that corrected its items' kind.
ALTER TABLE strata ADD COLUMN change INTEGER NOT NULL DEFAULT 0;
ALTER TABLE rulings ADD COLUMN change INTEGER NOT NULL DEFAULT 0;
