CREATE TABLE notes (id TEXT PRIMARY KEY, owner TEXT NOT NULL, text TEXT NOT NULL) STRICT;
CREATE INDEX notes_by_owner ON notes (owner);
CREATE TABLE note_tags (id INTEGER PRIMARY KEY, note_id TEXT NOT NULL REFERENCES notes (id) ON DELETE CASCADE) STRICT;
CREATE INDEX note_tags_by_note ON note_tags (note_id);

-- An invoice is not unique here, so that only the tool's `once` stops a second payment.
CREATE TABLE payments (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, org TEXT NOT NULL, invoice TEXT NOT NULL) STRICT;
CREATE INDEX payments_by_org ON payments (org, number);
