/** What stands for a credential that an API has repeated. */
export const HIDDEN = '[hidden]';
/** The mask inside a longer text, where `[hidden]` alone could be ordinary text, as in CSS. */
export const HIDDEN_IN_TEXT = `${HIDDEN}(a credential)`;
/** Hiding a shorter text would garble replies that only happen to hold it. */
const SHORTEST_SECRET = 8;

/** A key with no password is sent as the user's name. */
export const asBasic = (token: string): string => btoa(token.includes(':') ? token : `${token}:`);

export type Masker = (text: string, mask?: string) => string;

/** Gives a function that hides these credentials in a text. Some APIs repeat one, in an error or a link. */
export function maskerFor(...tokens: (string | undefined)[]): Masker {
  const forms = tokens.flatMap((token) =>
    token ? [token, asBasic(token).replace(/=+$/, ''), ...secretsIn(token)] : [],
  );
  const secrets = [...new Set(forms)].filter(({ length }) => length >= SHORTEST_SECRET).sort(longestFirst);
  if (secrets.length === 0) return (text) => text;
  // The full pattern takes milliseconds to compile, so a reply is first searched for a plain piece of each secret.
  const pieces = secrets.map((secret) =>
    secret
      .split(/[^a-z\d]/i)
      .sort(longestFirst)[0]
      ?.slice(-16),
  );
  const anyPiece = new RegExp(pieces.join('|'), 'i');
  const pattern = () => secrets.map((secret) => secret.replace(/\\+|[^a-z\d]/gi, anySpelling)).join('|');
  return (text, mask = HIDDEN) => (anyPiece.test(text) ? text.replace(new RegExp(pattern(), 'gi'), mask) : text);
}

const longestFirst = (a: string, b: string) => b.length - a.length;

/** What some APIs want as the password when the key is the user's name. */
const FILLER = /^(x[-_])?(api[-_]?)?(token|key|oauth-basic|password)$/i;

/** The secret parts of `USER:PASSWORD` or `Bearer KEY`. A user's name is left visible, since tools often need it. */
function secretsIn(token: string): string[] {
  const [, user = '', password = ''] = /^([^: ]*)[: ](.*)$/.exec(token) ?? [];
  if (FILLER.test(password) || password.length < SHORTEST_SECRET) return user.includes('@') ? [] : [user];
  const mayBeKey = /^[a-z_-]+$/i.test(password) && user.length > password.length && !user.includes('@');
  return mayBeKey ? [user, password] : [password];
}

const BACKSLASH = '(?:\\\\|%(?:25){0,2}5c)';
const ENTITIES: Record<string, string> = { '&': 'amp', '"': 'quot', "'": 'apos', '<': 'lt', '>': 'gt' };

/** A pattern for an ASCII sign: plain, or as a URL, JSON or HTML may escape it, up to three times over. */
function anySpelling(sign: string): string {
  if (sign.startsWith('\\')) return `(?:${BACKSLASH}(?:u005c)?){${sign.length},${8 * sign.length}}`;
  const code = sign.charCodeAt(0);
  const hex = code.toString(16).padStart(2, '0');
  const encoded = (of: string) => `%(?:25){0,2}${of}|\\x${of}`;
  const plain = sign === ' ' ? `${encoded(hex)}|${encoded('2b')}` : encoded(hex);
  const entity = `&(?:amp;)?(?:#x0*${hex}|#0*${code}${ENTITIES[sign] ? `|${ENTITIES[sign]}` : ''});`;
  // JSON puts a backslash before no other sign.
  const escapes = '"/'.includes(sign) ? `${BACKSLASH}{0,7}` : '';
  return `(?:${BACKSLASH}{1,4}u00${hex}|${entity}|${escapes}(?:${plain}))`;
}
