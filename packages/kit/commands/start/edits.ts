import { EventEmitter, once } from 'node:events';
import { appendFileSync, existsSync } from 'node:fs';
import { watch } from 'chokidar';
import { BUILD_MODULE } from '../build.ts';
import { type ConfigChoice, configOf } from '../config.ts';
import { prepareLocalServer } from '../local-server.ts';

/** One save can be several writes, and chokidar reports only the first of those within 50 ms. */
const SETTLING_TIME = 60;

/** These reach the bundle only through our build. */
const BUILT_BY_US = /\.sql$|[\\/](views|skills)[\\/]/;

/** Watches the project, and builds its migrations, views and skills again after each edit. */
export class Edits {
  /** How many builds have succeeded. */
  builds = 0;
  readonly #choice: ConfigChoice;
  readonly #events = new EventEmitter();
  #building = Promise.resolve();
  #timer?: NodeJS.Timeout;
  #mustWake = false;

  constructor(choice: ConfigChoice) {
    this.#choice = choice;
    const { path, watched } = configOf(choice);
    watch([path, ...watched], { ignoreInitial: true })
      .on('all', (_event, file) => this.#notice(file))
      .on('error', (failure) => console.error(`An edit may go unnoticed. ${failure}`));
    this.#queueBuild();
  }

  /** Waits until more than this many builds have succeeded. */
  async afterBuild(count: number): Promise<void> {
    while (this.builds <= count) await once(this.#events, 'built');
  }

  #notice(file: string): void {
    if (BUILT_BY_US.test(file)) this.#mustWake = true;
    else wakeBundler();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#queueBuild(), SETTLING_TIME);
  }

  #queueBuild(): void {
    this.#building = this.#building.then(() => this.#build());
  }

  async #build(): Promise<void> {
    try {
      await prepareLocalServer(this.#choice);
      if (this.#mustWake) wakeBundler();
      this.#mustWake = false;
      this.builds++;
      this.#events.emit('built');
    } catch (failure) {
      console.error(`\n${(failure as Error).message}\nThe build is tried again after your next edit.\n`);
    }
  }
}

/**
 * Wrangler's esbuild polls its inputs, and takes over a second to get round them all. But it checks every 100 ms those
 * that have changed before, so each edit changes this one too.
 */
function wakeBundler(): void {
  if (existsSync(BUILD_MODULE)) appendFileSync(BUILD_MODULE, '\n');
}
