import { FOREVER } from '../../src/storage/handle-check.ts';
import { KEYLESS } from '../../src/storage/receipts.ts';
import type { Layout, Page } from './format.ts';

/**
 * The same page, in which each handle and receipt has the time that it had left, `delay` after the backup. What lets
 * someone in, such as a key or an invitation, keeps its date.
 */
export function withTimeLeft(page: Page, { tables }: Layout, delay: number): Page {
  if (page.table !== 'handles' && page.table !== 'receipts') return page;
  const { columns = [] } = tables.find(({ name }) => name === page.table) ?? {};
  const [expiry = -1, key = -1, result = -1] = ['expires_at', 'key', 'result'].map((name) => columns.indexOf(name));
  const rows = page.rows.map((row) => {
    // A keyless call's receipt is for resends in the next two minutes, so it keeps its date.
    const isKeyless = String(row[key]).startsWith(KEYLESS) && row[result] !== null;
    const expiresAt = row[expiry];
    return isKeyless || typeof expiresAt !== 'number' || expiresAt >= FOREVER
      ? row
      : row.with(expiry, Math.min(expiresAt + delay, FOREVER));
  });
  return { ...page, rows };
}
