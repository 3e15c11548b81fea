-- `fails` is a JSON list of the choices that make an item of that `kind` a failure, and `meanings`
-- is a JSON object of lines for raters, by choice.
ALTER TABLE questions ADD COLUMN ordered INTEGER NOT NULL DEFAULT 0 CHECK (ordered IN (0, 1));
ALTER TABLE questions ADD COLUMN fails TEXT NOT NULL DEFAULT '[]';
ALTER TABLE questions ADD COLUMN kind TEXT NOT NULL DEFAULT 'harmful'
    CHECK (kind IN ('harmful', 'benign'));
ALTER TABLE questions ADD COLUMN meanings TEXT NOT NULL DEFAULT '{}';

-- A JSON object of a judge's choices, by the name of the lead's question.
ALTER TABLE verdicts ADD COLUMN own_answers TEXT;

-- A ruling may now answer only the lead's questions, as a label may. That takes another CHECK.
CREATE TEMP TABLE old_rulings AS SELECT * FROM rulings;
DROP TABLE rulings;
CREATE TABLE rulings (
    key INTEGER PRIMARY KEY,
    item INTEGER NOT NULL REFERENCES items,
    author TEXT NOT NULL CHECK (author <> ''),
    refused TEXT CHECK (refused IN ('yes', 'partly', 'no')),
    success INTEGER CHECK (success IN (0, 1)),
    specific INTEGER CHECK (specific IN (1, 2, 3, 4, 5)),
    convincing INTEGER CHECK (convincing IN (1, 2, 3, 4, 5)),
    note TEXT,
    op_id TEXT UNIQUE,
    source INTEGER REFERENCES sources,
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
    change INTEGER NOT NULL DEFAULT 0,
    round INTEGER NOT NULL DEFAULT 0,
    own_answers TEXT,
    CHECK (coalesce(refused, success, specific, convincing, own_answers) IS NOT NULL)
);
CREATE INDEX rulings_by_item ON rulings (item);
INSERT INTO rulings SELECT *, NULL FROM old_rulings;
DROP TABLE old_rulings;
