import type { Context } from 'hono';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { loggedError } from './http-error.ts';
import { html, type Markup, page } from './page.ts';
import type { App } from './request-context.ts';
import { wayOn } from './ways-on.ts';

interface Problem {
  status: ContentfulStatusCode;
  title: string;
  problem: string;
  /** What the person can do now. */
  next?: Markup | string;
  /** The same, as a form. */
  form?: Markup;
}

export function problemPage(c: Context<App>, { status, title, problem, next, form }: Problem): Promise<Response> {
  const body = html`
<h1>${title}</h1>
<p role="alert">${problem}</p>
${next && html`<p>${next}</p>`}
${form}
<p><a href="/">Go to the home page of ${c.var.ctx.catalog.title}</a></p>`;
  return page(c, { title, body, narrow: true, status });
}

/** A person has opened this address in a browser. MCP clients and `fetch` do not ask for HTML. */
export const wantsPage = (c: Context): boolean =>
  /^text\/html(?!.*(json|event-stream))/.test(c.req.header('accept') ?? '');

/** What the error boundary says, worded for a person. This also sets the error's headers on the response. */
export function explain(failure: unknown, c: Context<App>) {
  const { status, outcome, explanation, headers } = loggedError(failure, c.var.ctx);
  for (const [name, value] of Object.entries(headers)) if (!/^content-/i.test(name)) c.header(name, value);
  return { status: status as ContentfulStatusCode, outcome, problem: explanation };
}

/** An error as a page, with the status that a program would get. */
export async function errorPage(failure: unknown, c: Context<App>): Promise<Response> {
  const { status, outcome, problem } = explain(failure, c);
  if (status < 400) return c.body(null, status);
  if (status === 405 && c.req.path === '/mcp') {
    return problemPage(c, {
      status,
      title: 'This address is for your AI app',
      problem: 'It is not a page to open in a browser.',
      next: html`Copy it into the settings of your app. <a href="/#connect">See how to connect</a>.`,
    });
  }
  const title = status === 404 ? 'Page not found' : 'That did not work';
  return problemPage(c, { status, problem, title, ...wayOn(c, status, outcome) });
}
