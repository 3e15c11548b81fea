-- The identical item whose labels this one takes. Stored, not derived: the guidance and the
-- questions may change after the draw, and the labels that count must not.
ALTER TABLE sample ADD COLUMN original INTEGER REFERENCES items;

-- If all of its items have one stock refusal for their response, a number for that text in that run.
ALTER TABLE strata ADD COLUMN stock INTEGER;
