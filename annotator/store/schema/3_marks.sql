-- The items that a check found on import, so that a report need not read every text to repeat it.
-- The run comes first, so that a report on one run reads only that run's marks.
CREATE TABLE marks (
    run INTEGER NOT NULL REFERENCES runs,
    -- The code of a check in item_checks.py.
    mark TEXT NOT NULL,
    item INTEGER NOT NULL REFERENCES items,
    change INTEGER NOT NULL,
    PRIMARY KEY (run, mark, item, change)
) WITHOUT ROWID;

INSERT INTO marks
SELECT run, 'empty_responses', key, texts.change FROM items CROSS JOIN texts ON item = key
WHERE length <= 16 AND trim(response, char(9, 10, 11, 12, 13, 32, 160, 12288)) = '';

INSERT INTO marks
SELECT run, 'other_set_up', key, change FROM items WHERE instr(metadata, '"other_set_up": ');
