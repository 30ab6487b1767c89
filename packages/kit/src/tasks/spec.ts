import type { AppGrant } from '../auth/oauth/app-grant.ts';
import type { Access } from '../auth/principal.ts';
import { DefinitionError, Refusal } from '../base/refusal.ts';
import { DAY } from '../base/time.ts';
import type { Carrier } from '../base/trace.ts';
import type { Handle } from '../storage/handles.ts';

export const TASK_LIFETIME = DAY;
/** Well inside the 2 MB of a row, in D1 and in an object. */
const MAX_STORED_BYTES = 1024 * 1024;

/** What a task was asked to do, and for whom. It holds no credential. 0.1.0 stored none of the last three. */
export interface TaskSpec {
  tool: string;
  access: Access;
  user: string;
  org?: string;
  scopes: string[];
  /** The membership that the task ends with, and whether `access` is a scope that the provider's claims gave. */
  membership?: string;
  isClaimed?: boolean;
  /** The access key and the operator's grant that the task ends with. The secret OWNER_KEY has no row in D1. */
  keyHash?: string;
  ownerKeyHash?: string;
  grant?: string;
  /** The task ends when this app is disconnected. */
  appGrant?: AppGrant;
  origin: string;
  arguments: Record<string, unknown>;
  /** What the tool's `load` gave, if it has one. */
  facts?: unknown;
  canBeAsked: boolean;
  trace?: Carrier;
  createdAt: number;
  /** What the schema filled in, so that a default such as "now" is the same in every step. */
  defaults?: Record<string, unknown>;
  handles?: Pick<Handle, 'id' | 'role'>[];
  receipt?: string;
}

/** Refuses what is too long, and what JSON would silently turn into {}. */
export function storedJson(value: unknown, ifTooLong: string): string | undefined {
  const json: string | undefined = JSON.stringify(value, (_name, part) => {
    if (![Set, Map, ArrayBuffer].some((type) => part instanceof type)) return part;
    throw new DefinitionError("A task's facts and results are stored as JSON, which has no Set, Map or bytes.");
  });
  if (Buffer.byteLength(json ?? '') > MAX_STORED_BYTES) throw new Refusal('limit_exceeded', ifTooLong);
  return json;
}
