-- The kind of each name in `pools`, since the document need not declare it.
ALTER TABLE overrides ADD COLUMN kinds text NOT NULL DEFAULT '{}';
