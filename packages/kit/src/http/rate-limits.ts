import type { MiddlewareHandler } from 'hono';
import { convertIPv6ToBinary } from 'hono/utils/ipaddr';
import { reach } from '../base/refusal.ts';
import { HttpError } from './http-error.ts';
import type { App, RequestContext } from './request-context.ts';

/** Counts one request, and throws a 429 over the limit in wrangler.toml. `what` completes "Too many …". */
export async function countRequest(limiter: RateLimit, key: string, what: string): Promise<void> {
  const { success } = await reach(() => limiter.limit({ key }));
  if (!success)
    throw new HttpError(429, 'rate_limited', `Too many ${what}. Try again in a minute.`, {
      headers: { 'Retry-After': '60' },
    });
}

/** Cloudflare sets this header itself. One IPv6 subscriber has a whole /64, so that counts as one address. */
export function addressOf({ request }: RequestContext): string {
  const address = request.headers.get('cf-connecting-ip') ?? 'unknown';
  const isIPv6 = /^[\da-f:]+$/i.test(address) && URL.canParse(`http://[${address}]`);
  return isIPv6 ? `${(convertIPv6ToBinary(address) >> 64n).toString(16)}/64` : address;
}

type AddressLimit = 'LIMIT_ANONYMOUS' | 'LIMIT_LOOKUP' | 'LIMIT_SIGN_IN' | 'LIMIT_REGISTER';

export const countByAddress = (ctx: RequestContext, binding: AddressLimit, what: string): Promise<void> =>
  countRequest(ctx.env[binding], addressOf(ctx), `${what} from this address`);

export const limitCaller = (ctx: RequestContext, user: string | undefined): Promise<void> =>
  user === undefined
    ? countByAddress(ctx, 'LIMIT_ANONYMOUS', 'requests')
    : countRequest(ctx.env.LIMIT_USER, user, 'requests');

/** Counts a route's requests by address. */
export const limitAddress =
  (binding: AddressLimit, what: string): MiddlewareHandler<App> =>
  async (c, next) => {
    await countByAddress(c.var.ctx, binding, what);
    await next();
  };
