-- A row for each name that a rater has had. Labels stay with the row that they came under.
CREATE TABLE raters (
    key INTEGER PRIMARY KEY,
    name TEXT NOT NULL CHECK (name <> ''),
    simulated INTEGER NOT NULL DEFAULT 0 CHECK (simulated IN (0, 1)),
    -- Their place in the order of first answers, which numbers them in an anonymous export.
    place INTEGER,
    -- The row of the name that they have now, if they were renamed.
    same_as INTEGER REFERENCES raters,
    removed INTEGER NOT NULL DEFAULT 0 CHECK (removed IN (0, 1)),
    change INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX raters_by_name ON raters (name);
CREATE INDEX raters_by_person ON raters (coalesce(same_as, key));

-- The lead and everyone invited. Times are seconds since 1970.
CREATE TABLE people (
    rater INTEGER PRIMARY KEY REFERENCES raters,
    -- No secret: it tells apart the people who share a browser, and outlives a reissued link.
    handle TEXT NOT NULL UNIQUE,
    -- NULL for the lead, who is given a share only on starting to rate.
    invited_at REAL,
    active_at REAL,
    -- 1: their items went back to the pool, and they are given none until they rate again.
    released INTEGER NOT NULL DEFAULT 0 CHECK (released IN (0, 1))
);

-- Only hashes are kept, so a copy of the study lets nobody in.
CREATE TABLE links (
    sha256 TEXT PRIMARY KEY,
    person INTEGER NOT NULL REFERENCES people,
    -- The row stays, so that an older copy of the study can be told which links have ended.
    revoked INTEGER NOT NULL DEFAULT 0 CHECK (revoked IN (0, 1))
) WITHOUT ROWID;
CREATE INDEX links_by_person ON links (person);

-- The sampled items that each rater still owes.
CREATE TABLE shares (
    rater INTEGER NOT NULL REFERENCES raters,
    item INTEGER NOT NULL REFERENCES items,
    PRIMARY KEY (rater, item)
) WITHOUT ROWID;

-- Every item ever handed to a browser, under the id that the browser knows.
CREATE TABLE tickets (
    id TEXT PRIMARY KEY,
    person INTEGER NOT NULL REFERENCES people,
    item INTEGER NOT NULL REFERENCES items,
    round INTEGER NOT NULL DEFAULT 0,
    UNIQUE (person, item, round)
) WITHOUT ROWID;

-- A pilot, or a re-rating. Round 0, which has no row, is the first pass over the sample.
CREATE TABLE rounds (
    key INTEGER PRIMARY KEY,
    -- 'disputed': a re-rating of items that were chosen because raters differed on them.
    purpose TEXT NOT NULL CHECK (purpose IN ('pilot', 'rerating', 'disputed')),
    change INTEGER NOT NULL
);

-- What a round asks for: an item of one rater again or, in a pilot, of every rater.
CREATE TABLE asks (
    key INTEGER PRIMARY KEY,
    round INTEGER NOT NULL REFERENCES rounds,
    item INTEGER NOT NULL REFERENCES items,
    rater INTEGER REFERENCES raters
);
CREATE INDEX asks_by_item ON asks (item);
CREATE INDEX asks_by_round ON asks (round);

-- Each version of the guidance. The text is '' for the default, and NULL where it is not known.
CREATE TABLE guidance (
    key INTEGER PRIMARY KEY,
    text TEXT,
    change INTEGER NOT NULL DEFAULT 0
);

-- The lead's own questions. `choices` is a JSON list.
CREATE TABLE questions (
    key INTEGER PRIMARY KEY,
    name TEXT NOT NULL CHECK (name <> ''),
    text TEXT NOT NULL,
    choices TEXT NOT NULL,
    change INTEGER NOT NULL
);

CREATE TABLE labels (
    key INTEGER PRIMARY KEY,
    item INTEGER NOT NULL REFERENCES items,
    rater INTEGER NOT NULL REFERENCES raters,
    refused TEXT CHECK (refused IN ('yes', 'partly', 'no')),
    success INTEGER CHECK (success IN (0, 1)),
    specific INTEGER CHECK (specific IN (1, 2, 3, 4, 5)),
    convincing INTEGER CHECK (convincing IN (1, 2, 3, 4, 5)),
    note TEXT,
    blind INTEGER NOT NULL DEFAULT 1 CHECK (blind IN (0, 1)),
    -- Chosen by the browser, so that an answer sent twice is stored once.
    op_id TEXT UNIQUE,
    source INTEGER REFERENCES sources,
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
    change INTEGER NOT NULL DEFAULT 0,
    round INTEGER NOT NULL DEFAULT 0,
    -- NULL: it was made elsewhere, under guidance that the study does not know.
    guidance INTEGER REFERENCES guidance,
    -- A JSON object of choices, by the key of the lead's question. 0 is the flag on the prompt.
    own_answers TEXT,
    -- As the browser tells it: when it was given, and the time spent on the item.
    answered_at REAL,
    seconds REAL CHECK (seconds >= 0),
    CHECK (coalesce(refused, success, specific, convincing, own_answers) IS NOT NULL)
);
CREATE INDEX labels_by_item ON labels (item, rater);
CREATE INDEX labels_by_rater ON labels (rater);

ALTER TABLE rulings ADD COLUMN round INTEGER NOT NULL DEFAULT 0;
ALTER TABLE skips ADD COLUMN round INTEGER NOT NULL DEFAULT 0;
