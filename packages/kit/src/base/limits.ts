/** A limit of the Cloudflare account, which no quick retry gets past. */
export interface Limit {
  /** For the log line. */
  name: string;
  /** Cloudflare's errors have only their text. */
  error: RegExp;
  explanation: string;
  /** Reads still work, so /health cannot find it by reading. */
  stopsD1Writes?: true;
}

const daily = (what: string) =>
  `This server has used up the day's allowance of ${what} on Cloudflare's Free plan. It starts again at 00:00 UTC, or when the operator takes the paid plan.`;

const LIMITS: Limit[] = [
  { name: 'd1_daily_reads', error: /D1's free tier daily row read limit/i, explanation: daily('D1 reads') },
  {
    name: 'd1_daily_writes',
    error: /D1's free tier daily row write limit/i,
    explanation: daily('D1 writes'),
    stopsD1Writes: true,
  },
  {
    name: 'd1_size',
    error: /Exceeded maximum DB size/i,
    explanation:
      "This server's D1 database is full: it has reached its maximum size. The operator must delete data, or take the paid plan.",
    stopsD1Writes: true,
  },
  {
    name: 'd1_account_size',
    error: /D1's maximum account storage limit/i,
    explanation:
      "This server's Cloudflare account has reached its D1 storage limit. The operator must delete data or databases, or take the paid plan.",
    stopsD1Writes: true,
  },
  { name: 'objects_daily', error: /in Durable Objects free tier/i, explanation: daily('Durable Object use') },
  { name: 'kv_daily', error: /KV \w+\(\) limit exceeded for the day/i, explanation: daily('KV operations') },
];

export const limitIn = (failure: unknown): Limit | undefined => LIMITS.find(({ error }) => error.test(String(failure)));
