-- What stands. On our connections each view hides the table of its name, so that no query can
-- forget what was set aside. Writing, or reading what was set aside, takes `main.NAME`.
-- While `run_in_view()` names a run, the views hide every other run too.

CREATE TEMP VIEW undone AS SELECT key FROM changes WHERE undone_by IS NOT NULL;

CREATE TEMP VIEW sources AS SELECT * FROM main.sources WHERE change NOT IN undone;
CREATE TEMP VIEW guidance AS SELECT * FROM main.guidance WHERE change NOT IN undone;
CREATE TEMP VIEW questions AS SELECT * FROM main.questions WHERE change NOT IN undone;

CREATE TEMP VIEW runs AS
SELECT *, (SELECT min(key) FROM run_imports WHERE run = runs.key AND change NOT IN undone) AS place
FROM main.runs WHERE NOT removed AND place IS NOT NULL AND key = coalesce(run_in_view(), key);

CREATE TEMP VIEW items AS SELECT * FROM main.items
WHERE change NOT IN undone
  AND run NOT IN (SELECT key FROM main.runs WHERE removed OR key <> run_in_view());

CREATE TEMP VIEW texts AS SELECT * FROM main.texts WHERE change NOT IN undone;

CREATE TEMP VIEW gradings AS SELECT * FROM main.gradings
WHERE change NOT IN undone AND run IN (SELECT key FROM runs);

CREATE TEMP VIEW judges AS SELECT * FROM main.judges
WHERE NOT removed AND EXISTS (SELECT 1 FROM gradings WHERE judge = judges.key);

-- Texts, verdicts and members are reached through their items, which are too many to check twice.
CREATE TEMP VIEW verdicts AS SELECT * FROM main.verdicts
WHERE change NOT IN undone AND judge NOT IN (SELECT key FROM main.judges WHERE removed);

CREATE TEMP VIEW marks AS SELECT * FROM main.marks WHERE change NOT IN undone;

CREATE TEMP VIEW reasonings AS SELECT * FROM main.reasonings
WHERE change NOT IN undone AND reasoning <> '';

CREATE TEMP VIEW draws AS SELECT * FROM main.draws WHERE change NOT IN undone;

CREATE TEMP VIEW strata AS SELECT * FROM main.strata
WHERE change NOT IN undone AND draw IN (SELECT key FROM draws);

CREATE TEMP VIEW members AS SELECT * FROM main.members WHERE stratum IN (SELECT key FROM strata);

CREATE TEMP VIEW sample AS SELECT * FROM main.sample
WHERE draw IN (SELECT key FROM draws) AND EXISTS (SELECT 1 FROM items WHERE key = item);

CREATE TEMP VIEW sender_counts AS SELECT * FROM main.sender_counts
WHERE change NOT IN undone AND (
    run IN (SELECT key FROM runs)
    OR run IS NULL AND run_in_view() IS NULL AND stratum IN (
        SELECT stratum FROM main.sender_counts WHERE run IN (SELECT key FROM runs)
    )
);
CREATE TEMP VIEW draw_histories AS SELECT * FROM main.draw_histories WHERE change NOT IN undone;
CREATE TEMP VIEW sent_outcomes AS SELECT * FROM main.sent_outcomes WHERE change NOT IN undone;
CREATE TEMP VIEW caveats AS SELECT * FROM main.caveats
WHERE change NOT IN undone AND run IN (SELECT key FROM runs);

CREATE TEMP VIEW holdouts AS SELECT * FROM main.holdouts WHERE change NOT IN undone;
CREATE TEMP VIEW held_out AS SELECT * FROM main.held_out
WHERE change NOT IN undone AND item IN (SELECT item FROM sample);

-- Each `alias` that a rater has had, with the key and the name that they have now.
CREATE TEMP VIEW aliases AS
SELECT was.key AS alias, was.name AS former, now.key AS rater, now.name, now.simulated,
       was.removed OR now.removed AS removed
FROM main.raters AS was CROSS JOIN main.raters AS now ON now.key = coalesce(was.same_as, was.key);

-- Those who were removed keep their names.
CREATE TEMP VIEW named_raters AS SELECT * FROM main.raters AS own
WHERE same_as IS NULL AND (
    removed OR change NOT IN undone
    OR key IN (SELECT rater FROM people)
    OR key IN (SELECT same_as FROM main.raters)
    OR EXISTS (SELECT 1 FROM main.labels WHERE rater = own.key AND change NOT IN undone)
);
CREATE TEMP VIEW raters AS SELECT * FROM named_raters WHERE NOT removed;

CREATE TEMP VIEW rounds AS SELECT * FROM main.rounds WHERE change NOT IN undone;
CREATE TEMP VIEW undone_rounds AS
SELECT rounds.key FROM main.rounds JOIN changes ON changes.key = change WHERE undone_by;
CREATE TEMP VIEW pilots AS SELECT key FROM main.rounds WHERE purpose = 'pilot';

CREATE TEMP VIEW asks AS
SELECT asks.key, round, purpose = 'pilot' AS pilot, item, aliases.rater, name
FROM main.asks CROSS JOIN main.rounds ON rounds.key = round LEFT JOIN aliases ON alias = asks.rater
WHERE change NOT IN undone AND removed IS NOT 1 AND EXISTS (SELECT 1 FROM items WHERE key = item);

-- Pilot labels too, and those of removed raters, which the lead may still have seen.
CREATE TEMP VIEW given_labels AS
SELECT labels.key, item, aliases.rater, name, removed, refused, success, specific, convincing,
       note, blind, op_id, source, created_at, change, round, guidance, own_answers, seconds,
       round IN pilots AS pilot
FROM main.labels CROSS JOIN aliases ON alias = labels.rater
WHERE change NOT IN undone AND round NOT IN undone_rounds
  AND EXISTS (SELECT 1 FROM items WHERE key = item);

CREATE TEMP VIEW labels AS SELECT * FROM given_labels WHERE NOT removed AND NOT pilot;

CREATE TEMP VIEW given_rulings AS
SELECT *, round IN pilots AS pilot FROM main.rulings
WHERE change NOT IN undone AND EXISTS (SELECT 1 FROM items WHERE key = item);

CREATE TEMP VIEW rulings AS SELECT * FROM given_rulings WHERE NOT pilot;

CREATE TEMP VIEW given_skips AS
SELECT skips.key, item, aliases.rater, name, reason, created_at, round,
       round IN pilots AS pilot
FROM main.skips CROSS JOIN aliases ON alias = skips.rater
WHERE NOT removed AND round NOT IN undone_rounds;

CREATE TEMP VIEW skips AS SELECT * FROM given_skips WHERE NOT pilot;

CREATE TEMP VIEW opt_outs AS
SELECT DISTINCT name, category FROM main.opt_outs CROSS JOIN aliases ON alias = opt_outs.rater
WHERE NOT removed;
