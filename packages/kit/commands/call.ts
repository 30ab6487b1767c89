import {
  type CallToolResult,
  Client,
  type ElicitRequest,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { snakeCase } from 'change-case';
import { HOUR } from '../src/base/time.ts';
import { argumentsFrom } from './call/arguments.ts';
import { localKey } from './call/key.ts';
import { Terminal } from './call/terminal.ts';
import { readArguments } from './command.ts';
import { configOf } from './config.ts';
import { DATABASE_OPTIONS } from './database/choice.ts';

export const usage = `Usage: npm run call -- TOOL [JSON | NAME=VALUE …]
Calls a tool on the server of npm start, with the official client, and waits for its task if it has one. With no TOOL, it
lists the tools. It asks the tool's questions on the terminal. A script pipes in one answer a line: echo y | npm run call -- …

  --user NAME   Whom to call as. By default "me", the user of the key that npm start printed
  --org NAME    That user's organisation
  --port N      The server's port. By default PORT, or that of npm start

It makes a local key for the user, unless MCP_KEY holds one. Give --env, --config and --persist-to as you did to npm start.`;

/** A person may take their time over a question, or sit at a breakpoint. */
const TIMEOUT = HOUR;

const { remote: _never, ...LOCAL_OPTIONS } = DATABASE_OPTIONS;
const OPTIONS = {
  ...LOCAL_OPTIONS,
  user: { type: 'string' },
  org: { type: 'string' },
  port: { type: 'string' },
} as const;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArguments({ args, allowPositionals: true, options: OPTIONS });
  const [typed, ...rest] = positionals;
  const given = argumentsFrom(rest);
  const port = String(values.port ?? process.env.PORT ?? configOf(values).port).trim();
  if (!/^\d{1,5}$/.test(port)) throw new Error(`The port must be a number, and not ${JSON.stringify(port)}.`);
  const url = `http://localhost:${port}/mcp?tools=all`;
  const key = await localKey(url, values);

  const terminal = new Terminal(key);
  const tasks = new TasksClientExtension();
  const client = new Client(
    { name: 'npm run call', version: '1.0.0' },
    { capabilities: { elicitation: { form: {}, url: {} } }, versionNegotiation: { mode: 'auto' }, extensions: [tasks] },
  );
  client.setRequestHandler('elicitation/create', ({ params }) => terminal.answer(params));
  const requestInit = { headers: { Authorization: `Bearer ${key}` } };
  try {
    await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
    const { tools } = await client.listTools();
    if (typed === undefined) return console.log(tools.map(({ name, title }) => `${name}: ${title}`).join('\n'));
    const names = tools.map(({ name }) => name);
    const name = names.includes(typed) ? typed : names.find((each) => snakeCase(each) === snakeCase(typed));
    if (!name)
      throw new Error(`There is no tool ${JSON.stringify(typed)} for this user. There are: ${names.join(', ')}.`);

    const outcome = await tasks.callTool({ name, arguments: given }, { timeout: TIMEOUT });
    print(outcome.kind === 'result' ? outcome.result : await follow(tasks, outcome.task.taskId, terminal), terminal);
  } finally {
    terminal.close();
    await client.close();
  }
}

async function follow(tasks: TasksClientExtension, id: string, terminal: Terminal): Promise<CallToolResult> {
  let lastStatus: string | undefined;
  const ended = await tasks.waitFor(id, {
    pollIntervalMs: 500,
    async onUpdate(task) {
      const status = task.statusMessage ?? task.status;
      if (status !== lastStatus) console.error(`${id}: ${status}`);
      lastStatus = status;
      if (task.status !== 'input_required') return;
      for (const [key, request] of Object.entries(task.inputRequests))
        await tasks.update(id, { [key]: await terminal.answer((request as ElicitRequest).params) });
    },
  });
  if (ended.status === 'completed') return ended.result as CallToolResult;
  throw new Error(ended.status === 'failed' ? ended.error.message : 'The task was cancelled.');
}

/** Only the result goes to stdout, so that it can be piped. */
function print({ isError, content, structuredContent }: CallToolResult, terminal: Terminal): void {
  const text = content.map((block) => (block.type === 'text' ? block.text : `[${block.type}]`)).join('\n');
  if (isError) throw new Error(/^(approval|connect)_url: /m.test(text) ? `${text}\n${terminal.signInHint}` : text);
  console.log(structuredContent === undefined ? text : JSON.stringify(structuredContent, null, 2));
}
