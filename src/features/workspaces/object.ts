import { HandleObject } from '@mcp-edge/kit';
import { ARCHIVE_TTL_SECONDS, type Archive } from './exports.ts';

declare module '@mcp-edge/kit' {
  interface Env {
    WORKSPACES: DurableObjectNamespace<Workspace>;
    EXPORTS: KVNamespace;
  }
}

/** One workspace. The tools' SQL runs in here, beside the kit's checks and receipts. */
export class Workspace extends HandleObject {
  protected readonly migrations = [
    // Content is UTF-8 in a BLOB, because SQLite's text functions stop at a NUL.
    // `usage` spares each write a count of all files. `last_version` keeps a deleted file's versions from coming back.
    `CREATE TABLE files (
       id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, version INTEGER NOT NULL, size INTEGER NOT NULL, content BLOB NOT NULL
     ) STRICT;
     CREATE TABLE usage (files INTEGER NOT NULL, bytes INTEGER NOT NULL, last_version INTEGER NOT NULL) STRICT;
     INSERT INTO usage VALUES (0, 0, 0);
     CREATE TRIGGER file_added AFTER INSERT ON files BEGIN
       UPDATE usage SET files = files + 1, bytes = bytes + new.size;
     END;
     CREATE TRIGGER file_changed AFTER UPDATE ON files BEGIN
       UPDATE usage SET bytes = bytes + new.size - old.size;
     END;
     CREATE TRIGGER file_removed AFTER DELETE ON files BEGIN
       UPDATE usage SET files = files - 1, bytes = bytes - old.size, last_version = max(last_version, old.version);
     END;`,
  ];

  #name?: string | null;

  /** D1 has the name, for lists. It never changes, so the object reads it once while it is awake. */
  async nameOf(id: string): Promise<string | null> {
    if (this.#name === undefined)
      this.#name = await this.env.DB.prepare('SELECT name FROM workspace_names WHERE id = ?')
        .bind(id)
        .first<string>('name');
    return this.#name;
  }

  /** Stores a ZIP of all files in KV. Undefined if this user may not read the workspace, or it has ended. */
  async exportTo(key: string, user: string): Promise<{ file_count: number; size: number } | undefined> {
    const { zipOf } = await import('./zip.ts');
    if (!this.worksFor(user, 'viewer')) return undefined;

    // With no await from here to the ZIP's end, no write can come between two files.
    const { sql } = this.ctx.storage;
    const { file_count } = sql.exec<{ file_count: number }>('SELECT files AS file_count FROM usage').one();
    const { owner } = sql.exec<{ owner: string }>('SELECT owner FROM handles').one();
    const { body, size } = zipOf(
      sql.exec<{ path: string; content: ArrayBuffer }>('SELECT path, content FROM files ORDER BY path'),
    );

    await this.env.EXPORTS.put(key, body, {
      expirationTtl: ARCHIVE_TTL_SECONDS,
      metadata: { size, users: [user, owner] } satisfies Archive,
    });
    return { file_count, size };
  }
}
