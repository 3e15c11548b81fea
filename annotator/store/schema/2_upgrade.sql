-- Fills the tables that format 2 defines afresh, from their copies named old_*.

INSERT INTO runs SELECT *, 0 FROM old_runs;
INSERT INTO run_imports (run, change) SELECT key, 0 FROM old_runs ORDER BY key;
INSERT INTO items SELECT *, 0 FROM old_items;
INSERT INTO sample (item, draw, position) SELECT * FROM old_sample;

INSERT INTO judges (key, name, version, own_version, settings, sample_only)
SELECT key, name, version, json_extract(settings, '$.own_version'),
       json_remove(settings, '$.own_version'), sample_only
FROM old_judges;
INSERT INTO gradings (judge, run, change, questions, after_label)
SELECT key, coalesce(run, (SELECT min(key) FROM runs)), 0, questions, after_label
FROM old_judges LEFT JOIN (
    SELECT DISTINCT judge, run FROM verdicts CROSS JOIN items ON items.key = item
) ON judge = key
ORDER BY 1, 2;

INSERT INTO raters (key, name, simulated, place) SELECT key, name, simulated, key FROM old_raters;
INSERT INTO raters (name) SELECT name FROM old_people WHERE name NOT IN (SELECT name FROM raters);
INSERT INTO people
SELECT key, handle, invited_at, active_at, released FROM old_people JOIN raters USING (name);
INSERT INTO links SELECT sha256, key, 0 FROM old_links JOIN raters ON name = person;
INSERT INTO shares SELECT key, item FROM old_shares JOIN raters ON name = person;
INSERT INTO tickets SELECT id, key, item, 0 FROM old_tickets JOIN raters ON name = person;

INSERT INTO guidance (key, text) SELECT key, text FROM old_guidance;
INSERT INTO labels (
    key, item, rater, refused, success, specific, convincing, note, blind, op_id, source,
    created_at, guidance
)
SELECT *, (
    SELECT max(key) FROM old_guidance WHERE after_label < old_labels.key AND (
        op_id IS NOT NULL OR source IN (SELECT key FROM sources WHERE format = 'worksheet')
    )
) FROM old_labels;

DELETE FROM about WHERE name = 'guidance_history';
DELETE FROM rating_state WHERE name = 'guidance';
DELETE FROM memo;
