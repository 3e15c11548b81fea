-- Each image once, under the SHA-256 of its bytes, which the items' steps name. An image is reached
-- only through an item, so undo leaves these rows alone.
CREATE TABLE images (
    digest TEXT PRIMARY KEY,
    media_type TEXT NOT NULL,
    data BLOB NOT NULL
);

-- Until now, raters were given items with a part that they could not see. See `store/images.py`.
INSERT INTO about
SELECT 'unshown_rated_until', (SELECT coalesce(max(key), 0) FROM labels)
WHERE EXISTS (SELECT 1 FROM texts WHERE steps GLOB '*[[]"unshown"*');
DELETE FROM rating_state WHERE name = 'planned_from';
