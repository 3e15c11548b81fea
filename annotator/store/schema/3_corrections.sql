-- Draws and answers no longer keep the import of their items from being undone. They still need
-- an import that made strata or asked a question, and labels need one whose labels they repeat.
DELETE FROM needs
WHERE needed IN (
    SELECT change FROM run_imports
    EXCEPT SELECT change FROM strata EXCEPT SELECT change FROM questions
) AND change NOT IN (SELECT change FROM run_imports UNION SELECT change FROM gradings) AND (
    change IN (
        SELECT change FROM draws UNION SELECT change FROM rounds
        EXCEPT SELECT change FROM labels EXCEPT SELECT change FROM rulings
    )
    OR change IN (SELECT change FROM labels UNION SELECT change FROM rulings)
    AND needed NOT IN (SELECT change FROM labels UNION SELECT change FROM rulings)
);

-- Those of its questions whose answers a correction has since taken back, with spaces between.
ALTER TABLE gradings ADD COLUMN withdrawn TEXT NOT NULL DEFAULT '';

-- Each version's number under each name that it has had. No row is ever changed or set aside.
CREATE TABLE version_numbers (
    judge INTEGER NOT NULL REFERENCES judges,
    name TEXT NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (judge, name)
) WITHOUT ROWID;

-- The versions that stand keep the numbers that the Judges page showed.
INSERT INTO version_numbers
SELECT key, name, row_number() OVER (PARTITION BY name ORDER BY place IS NULL, place, key) FROM (
    SELECT key, name, (
        SELECT min(gradings.key) FROM gradings JOIN runs ON runs.key = run
        WHERE judge = judges.key AND NOT judges.removed AND NOT runs.removed
          AND change NOT IN (SELECT key FROM changes WHERE undone_by IS NOT NULL)
    ) AS place FROM judges
);

-- What restores dropped. These are not changes, since what the lead has seen cannot be undone.
CREATE TABLE restores (
    -- Its code and facts, as JSON. From format 3 on, so are changes.disclosure and caveats.text.
    disclosure TEXT NOT NULL,
    labels_seen INTEGER NOT NULL,
    made_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now'))
);

-- The key that an item's first label had. An item that the backup lacks has its names instead.
CREATE TABLE lost_labels (
    item INTEGER,
    run TEXT,
    id TEXT,
    label INTEGER NOT NULL
);
CREATE INDEX lost_labels_by_key ON lost_labels (label);

CREATE TABLE lost_gradings (
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    run TEXT NOT NULL,
    after_label INTEGER NOT NULL,
    -- The digests of the files that the verdicts came from, if any, with commas between.
    sources TEXT,
    -- 1: the sample was split before it.
    was_split INTEGER NOT NULL
);
