import type { Context } from 'hono';
import type { Principal } from '../auth/principal.ts';
import { html, type Markup } from '../http/page.ts';
import type { App } from '../http/request-context.ts';

/** A part of the account page. List it in overview.ts, and put the routes of its forms in routes.ts. */
export interface Section {
  /** For links, as in /account#apps. */
  id: string;
  title: string;
  /** Undefined leaves the section out. */
  render(c: Context<App>, principal: Principal): Promise<Markup | undefined>;
}

/** Those of `addToAccount`. */
export const addedSections = new Set<Section>();

/** A section's list. Each entry is a `<div>` of text, and perhaps a form or link beside it. */
export const entries = (items: Markup[], whenEmpty: string): Markup =>
  items.length > 0
    ? html`<ul class="entries">${items.map((item) => html`<li>${item}</li>`)}</ul>`
    : html`<p><small>${whenEmpty}</small></p>`;

/** Another user. Two people may call themselves the same, so the name that tools know is always shown. */
export function person(user: string, name?: string | null): Markup {
  if (user === '') return html`someone whose data has been erased`;
  return name && name !== user ? html`<bdi>${name}</bdi> (<bdi>${user}</bdi>)` : html`<bdi>${user}</bdi>`;
}

/** In UTC, until `LOCAL_TIMES` has run. */
export function time(milliseconds: number): Markup {
  const iso = new Date(milliseconds).toISOString();
  return html`<time datetime="${iso}">${iso.slice(0, 10)} ${iso.slice(11, 16)} UTC</time>`;
}

export const LOCAL_TIMES = `
for (const time of document.querySelectorAll('time')) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' });
}`;
