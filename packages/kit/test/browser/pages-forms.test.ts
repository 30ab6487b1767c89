import { expect, test } from 'vitest';
import { testBrowser } from '../../testing/browser.ts';
import { testServer } from '../../testing/server.ts';
import { oauthClient } from '../support/sign-in.ts';
import { expectPage, heading, openAs, openPage, otherSite, press, secondTab, signIn } from './pages.ts';

// Forms that are sent from a tab which has gone stale, on the examples.

const [server, browser] = await Promise.all([testServer({ vars: { CONFIRM_BY: 'browser' } }), testBrowser()]);
const client = await oauthClient(server, { client_name: 'Desk' });
const site = await otherSite(() => 'Back in the app');
const at = (path) => server.origin + path;
const consentUrl = client.url({ redirect_uri: `${site}/callback` });
const exists = async ({ name }) => (await server.sql('SELECT 1 FROM access_keys WHERE user = ?', name)).length > 0;
const hasApp = async (user) => (await user.visit('/account')).text.includes('Disconnect Desk');

async function switchTo(page, user) {
  const tab = await secondTab(page, '/authorize/sign-in');
  await signIn(tab, user);
  return tab;
}

async function signOut(page) {
  const tab = await secondTab(page, '/account');
  await press(tab, 'Sign out');
  await heading(tab, 'You are signed out');
}

async function erase(page) {
  await page.getByLabel('to confirm').fill('erase');
  await press(page, 'Erase my data');
}

test('the erase form of one person erases no other', async () => {
  const [ada, bob] = [await server.user(), await server.user()];
  const page = await openAs(browser, ada, at('/account/erase'));
  await page.getByText(`This erases the account ${ada.name}`).waitFor();
  await switchTo(page, bob);
  await erase(page);
  await expectPage(page, 'form-other-person', 'That did not work', `not opened as ${bob.name}`);
  expect([await exists(ada), await exists(bob)]).toEqual([true, true]);
  await page.getByRole('link', { name: 'Open that page again' }).click();
  await page.getByText(`This erases the account ${bob.name}`).waitFor();
});

test.for(['Disconnect Desk', 'Sign out'])("%s in one person's tab does nothing to another", async (button) => {
  const [ada, bob] = [await server.user(), await server.user()];
  for (const { key } of [ada, bob]) await client.signIn(key);
  const page = await openAs(browser, ada, at('/account'));
  const tab = await switchTo(page, bob);
  await press(page, button);
  await page.getByText(`not opened as ${bob.name}`).waitFor();
  await tab.reload();
  await heading(tab, 'Your account');
  expect([await hasApp(ada), await hasApp(bob)]).toEqual([true, true]);
});

test('a handle that an unknown outcome holds is shown accessibly to its owner, who can release it', async () => {
  const ada = await server.user();
  const { basket_id } = await ada.call('create_basket');
  await server.sql(
    `INSERT INTO audit (id, at, user, tool, subject, operation, outcome)
     VALUES ('receipt_held', 1800000000000, 'bob', 'checkout_basket', ?, 'operation_' || hex(randomblob(16)), 'outcome_unknown')`,
    basket_id,
  );
  await server.sql("UPDATE handles SET claim = 'receipt_held' WHERE id = ?", basket_id);
  const page = await openAs(browser, ada, at('/account'));
  await expectPage(page, 'account-held-handle', 'Your account', 'A member of your basket called');
  await press(page, 'Release it');
  await page.getByText('Calls with an unknown outcome').waitFor({ state: 'detached' });
  expect(await server.sql('SELECT claim FROM handles WHERE id = ?', basket_id)).toEqual([{ claim: null }]);
});

test('Disconnect claims no success for an app that is gone', async () => {
  const ada = await server.user();
  await client.signIn(ada.key);
  const page = await openAs(browser, ada, at('/account'));
  const tab = await secondTab(page);
  await press(tab, 'Disconnect Desk');
  await heading(tab, 'The app is disconnected');
  await press(page, 'Disconnect Desk');
  await expectPage(page, 'not-connected', 'That app is not connected', 'nothing was changed');
});

test('a consent page lets the app in only as the person whom it named', async () => {
  const [ada, bob] = [await server.user(), await server.user()];
  const page = await openAs(browser, ada, at('/account'));
  await page.goto(consentUrl);
  await switchTo(page, bob);
  await press(page, 'Approve');
  await expectPage(page, 'consent-other-person', 'Let Desk use', 'your answer did not count');
  await page.getByText(`You are signed in as ${bob.name}`).waitFor();
  await signOut(page);
  await press(page, 'Approve');
  await expectPage(page, 'consent-signed-out', 'Let Desk use', 'You were no longer signed in');
  expect([await hasApp(ada), await hasApp(bob)]).toEqual([false, false]);

  await page.getByLabel('Your access key').fill(ada.key);
  await press(page, 'Approve');
  await page.waitForURL(`${site}/callback?*`);
  expect([await hasApp(ada), await hasApp(bob)]).toEqual([true, false]);
});

test('a form that is sent after the session has ended says so, and leads back to its page', async () => {
  const ada = await server.user();
  const page = await openAs(browser, ada, at('/account/erase'));
  await signOut(page);
  await erase(page);
  await expectPage(page, 'form-signed-out', 'Sign in to', 'did not count, and nothing was changed');
  await signIn(page, ada);
  await heading(page, 'Erase your data?');
  expect(await exists(ada)).toBe(true);
});

test('the erase page names what is shared, and a second press says that all is erased', async () => {
  const [ada, bob] = [await server.user(), await server.user()];
  const questions = [];
  for (const name of ['Holiday photos', '<b>Payroll</b>']) {
    const args = { workspace_id: (await ada.call('open_workspace', { name })).workspace_id, role: 'viewer' };
    questions.push((await ada.tool('share_workspace', args, { era: 'legacy' })).text.split('\n')[1]);
    const { invitation_id } = await ada.call('share_workspace', await ada.approve('share_workspace', args));
    await bob.call('join_workspace', { invitation_id });
  }
  expect(questions).toEqual([expect.stringContaining('"Holiday photos"'), expect.stringContaining('"<b>Payroll</b>"')]);

  const page = await openAs(browser, ada, at('/account/erase'));
  const named = ['Holiday photos', '<b>Payroll</b>'].map((name) => `The workspace "${name}", shared with ${bob.name}`);
  await expectPage(page, 'erase', 'Erase your data?', named.join('\n'));
  const tab = await secondTab(page);
  await tab.getByLabel('to confirm').fill('no');
  await press(tab, 'Erase my data');
  await expectPage(tab, 'erase-mistyped', 'Erase your data?', 'Nothing was erased');

  await erase(tab);
  await heading(tab, 'Your data is erased');
  await erase(page);
  await expectPage(page, 'erased', 'Your data is erased', 'You are signed out');
  expect(await exists(ada)).toBe(false);
});

test('a double click on Erase ends at the page that says so', async () => {
  const ada = await server.user();
  const page = await openAs(browser, ada, at('/account/erase'));
  await page.getByLabel('to confirm').fill('erase');
  // Two clicks in one turn would be one submission.
  await page.evaluate(() => {
    for (const delay of [0, 30, 60]) setTimeout(() => document.querySelector('button').click(), delay);
  });
  await heading(page, /^Your data is (being )?erased$/);
  expect(await exists(ada)).toBe(false);
});

test('the export, opened signed out, says why it asks, and then downloads', async () => {
  const ada = await server.user();
  const page = await openPage(browser, at('/account/export'));
  await expectPage(page, 'export-signed-out', 'Sign in to', 'nothing was downloaded');
  const [download] = await Promise.all([page.waitForEvent('download'), signIn(page, ada)]);
  expect(download.suggestedFilename()).toBe('your-data.json');
  await expectPage(page, 'export', 'Download your data', ada.name);
});

test('a question about files names every one, and their workspace', async () => {
  const ada = await server.user();
  const { workspace_id } = await ada.call('open_workspace', { name: 'Payroll' });
  const paths = Array.from({ length: 21 }, (_, n) => `file-${n + 10}`);
  for (const path of paths) await ada.call('write_file', { workspace_id, path, content: 'a' });
  const questionOf = async (tool, args) =>
    (await ada.tool(tool, { workspace_id, ...args }, { era: 'legacy' })).text.split('\n')[1];
  expect(await questionOf('delete_files', { paths })).toContain('"file-30") from the workspace "Payroll"?');
  expect(await questionOf('delete_files', { paths: [paths[0]] })).toContain('1 file of 1 byte (');
  expect(await questionOf('close_workspace')).toMatch(/^Close the workspace "Payroll" and delete 21 .*"file-30"/);
});
