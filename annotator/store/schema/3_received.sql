-- How many verdicts of each sort the sender's judges gave, as `SenderCount.verdicts` has them.
ALTER TABLE sender_counts ADD COLUMN verdicts TEXT NOT NULL DEFAULT '{}';
