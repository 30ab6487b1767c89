import { parseArgs } from 'node:util';
import { configOf } from './config.ts';
import { DATABASE_OPTIONS, type DatabaseChoice } from './database/choice.ts';
import { type LocalServer, startLocalServer } from './local-server.ts';
import { Edits } from './start/edits.ts';
import { relayErrors } from './start/errors.ts';

export const usage = `Usage: npm start [-- FLAGS]
Serves on this machine, and reloads after each edit. The first start makes the local secrets and an access key.
The flags are those of wrangler dev, such as --port N, --env NAME and --persist-to FOLDER.`;

export async function run(args: string[]): Promise<void> {
  const options = { ...DATABASE_OPTIONS, port: { type: 'string' }, var: { type: 'string', multiple: true } } as const;
  const { values, tokens } = parseArgs({ args, strict: false, tokens: true, options });
  // The first configuration is the project's, of which wrangler gets a copy. Any other is that of another Worker.
  const config = tokens.filter((token) => token.kind === 'option').find(({ name }) => name === 'config');
  const others = config ? args.toSpliced(config.index, config.inlineValue ? 1 : 2) : args;
  const choice = { ...values, config: config?.value, remote: false } as DatabaseChoice;
  const port = values.port ?? configOf(choice).port;
  // With the port named, wrangler stops if it is taken, and does not quietly serve on another.
  const flags = values.port ? others : [`--port=${port}`, ...others];
  const origin = `http://localhost:${port}`;
  console.log(`\nMCP endpoint: ${origin}/mcp`);

  let server: LocalServer | undefined;
  let isStopping = false;
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.on(signal, () => {
      isStopping = true;
      if (!server?.child.kill(signal)) process.exit();
    });
  }
  const edits = new Edits(choice);
  await edits.afterBuild(0);
  // This import takes time, so it waits until wrangler is on its way.
  const welcome = import('./start/welcome.ts').then(({ Welcome }) => new Welcome(choice, origin));

  // Wrangler ends when its first bundle fails, or when the Worker throws while loading, as for a mistaken definition.
  for (;;) {
    const launched = startLocalServer(choice, flags, 'inherit');
    server = launched;
    // An edit that broke the running Worker is not the one that mends it.
    let failedBuild = edits.builds;
    const isMendable = relayErrors(launched, choice, () => {
      failedBuild = edits.builds;
    });
    welcome.then((loaded) => loaded.greet(launched)).catch(({ message }: Error) => console.error(message));
    const code = await launched.ended;
    if (!isMendable() || isStopping) process.exit(code);
    console.error('It starts again after your next edit.\n');
    await edits.afterBuild(failedBuild);
  }
}
