import sql, { type Sql } from 'sql-template-tag';
import { isOpen } from './approvals.ts';

/** What a call finds its approval by. */
export interface CallKey {
  user: string;
  org?: string;
  /** The app's name, and what tells it from another app of that name. */
  app?: string;
  caller: string;
  /** Digests of the tool with its arguments, as sent and as parsed. */
  call: string;
  parsed: string;
  /** The confirmation that the call carries. Its receipt has been looked for, or will be. */
  confirmation?: string;
}

export const isForCall = ({ user, app, call, parsed }: CallKey) =>
  sql`user = ${user} AND app IS ${app} AND (call = ${call} OR parsed = ${parsed})`;

export const isOpenFor = (key: CallKey) =>
  sql`${isForCall(key)} AND coalesce(caller = ${key.caller}, true) AND ${isOpen()}`;

/** The approval that decides the call: the open one, unless the confirmation that it carries was denied or spent. */
export function currentFor(key: CallKey): Sql {
  const isSettled = sql`user = ${key.user} AND confirmation IS ${key.confirmation} AND (decision IS 'deny' OR ended IS 'spent')`;
  return sql`
    SELECT * FROM core_approvals WHERE user = ${key.user} AND ((${isSettled}) OR (${isOpenFor(key)}))
    ORDER BY (${isSettled}) DESC, created_at DESC LIMIT 1`;
}

/** Notes that the call has heard of its denial. 0.2.0 kept several approvals open for one call, and this ends them all. */
export const tellDenial = (key: CallKey) => sql`
  UPDATE core_approvals SET decision = 'deny', ended = 'told'
  WHERE ${isOpenFor(key)} AND EXISTS (SELECT 1 FROM (${currentFor(key)}) WHERE decision = 'deny' AND ${isOpen()})`;
