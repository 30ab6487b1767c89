import type { Context } from 'hono';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import type { Api } from '../connections/definition.ts';
import { connectPath } from '../connections/links.ts';
import { html, page } from '../http/page.ts';
import { problemPage } from '../http/problem-page.ts';
import type { App } from '../http/request-context.ts';
import { viewerName, viewerOf } from '../http/viewer.ts';
import { switchAccount } from '../http/ways-on.ts';

interface State {
  host: string;
  org?: string;
  isConnected?: boolean;
  problem?: string;
  status?: ContentfulStatusCode;
  /** That of the link which led here, for the form to pass on. */
  signature?: string;
}

export function connectPage(c: Context<App>, api: Api, { host, org, isConnected, problem, status, signature }: State) {
  const { title, name } = api;
  const who = api.connectedBy
    ? `everyone in ${org}, and its jobs and keys, can act with this account`
    : 'the apps that you let use this server can act as you';
  const kept = problem ? 'Your earlier connection stays as it was.' : 'Connecting again replaces that.';
  const body = html`
<h1>Connect ${title}</h1>
<p>You are signed in to ${c.var.ctx.catalog.title} as ${viewerName(c)}. Once you connect,
${who} at <strong>${host}</strong>.</p>
${problem && html`<p role="alert">${problem}</p>`}
${isConnected && html`<p role="note">${api.connectedBy ? `${org} is` : 'You are'} already connected. ${kept}</p>`}
<form method="post" action="${connectPath(name)}${signature && `?for=${signature}`}">
  ${api.auth === 'key' && keyField(api, api.help)}
  <p><button>${api.auth === 'key' ? 'Connect' : `Continue to ${title}`}</button></p>
</form>
<p><small>The credential is stored encrypted, and no app or model sees it. You can remove it, or sign out, on
<a href="/account">your account page</a>.</small></p>`;
  return page(c, { title: `Connect ${title}`, body, narrow: true, status });
}

const keyField = ({ title, sendAs }: Api, help?: string) => html`
  <label for="api_key">Your ${title} API key${sendAs === 'basic' && ', or USER:PASSWORD'}</label>
  <input id="api_key" name="api_key" type="password" autocomplete="off" required>
  ${help && html`<p><small>${help}</small></p>`}`;

export function connectedPage(c: Context<App>, api: Api) {
  const { title } = api;
  const body = html`
<h1>${title} is connected</h1>
${api.auth === 'key' && !api.check && html`<p role="note">The key was saved without a check. If ${title} refuses it, you will be asked for another.</p>`}
<p>You can close this page and go back to your app. If it has stopped waiting, ask it to try again.</p>`;
  return page(c, { title: `${title} is connected`, body, narrow: true });
}

/** For a link whose signature is not this user's. */
export function wrongLinkPage(c: Context<App>, { title, name }: Api, isWhole: boolean) {
  const who = viewerOf(c)?.name;
  c.var.ctx.line.outcome = isWhole ? 'wrong_user' : 'malformed';
  return problemPage(c, {
    status: isWhole ? 403 : 400,
    title: isWhole ? 'This link is for another account' : 'This link is not whole',
    problem: isWhole
      ? `It was not made for ${who}, who is signed in here, so nothing was connected.`
      : 'It was cut short or altered, so nothing was connected. Copy all of it from the chat.',
    next: html`You can also <a href="${connectPath(name)}">connect ${title} for <bdi>${who}</bdi></a>.`,
    form: isWhole ? switchAccount(c) : undefined,
  });
}

export const unknownConnectionPage = (c: Context<App>) =>
  problemPage(c, {
    status: 404,
    title: 'No such connection',
    problem: 'The link may be cut short, or this server may no longer use that service.',
    next: html`<a href="/account#connections">See what you can connect</a>.`,
  });
