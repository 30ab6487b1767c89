-- Access and data that were taken away on purpose. A restore reads this, so that an older backup brings none of it back.
CREATE TABLE core_revocations (
  kind TEXT NOT NULL, -- key, grant or erasure
  id TEXT NOT NULL, -- the key's hash, a digest of the user and the scope, or a digest of the erased owner
  at INTEGER NOT NULL,
  PRIMARY KEY (kind, id)
) STRICT, WITHOUT ROWID;
