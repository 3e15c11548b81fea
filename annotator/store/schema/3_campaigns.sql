-- Labelling until it is decided. Each row is the whole state after an event, and the latest holds.
CREATE TABLE campaigns (
    key INTEGER PRIMARY KEY,
    -- An ending is no change of the lead's, so it has that of the row before.
    change INTEGER NOT NULL,
    -- `Campaign` in store/campaigns.py, as JSON.
    state TEXT NOT NULL
);
