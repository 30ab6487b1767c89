import { Refusal } from '../base/refusal.ts';
import type { Api, KeyPlace } from './definition.ts';
import { setQuery } from './path.ts';

/** How a person enters the keys for these places, such as `X-Account:X-App`. */
export const keyForm = (places: KeyPlace[]): string =>
  places.map((place) => ('query' in place ? place.query : place.header)).join(':');

/** Puts the credential into a request. For several places it holds their keys in order, with colons between them. */
export function placeKeys(api: Api, places: KeyPlace | KeyPlace[], token: string, url: URL, headers: Headers) {
  const all = [places].flat();
  const parts = token.split(':');
  if (parts.length < all.length) {
    throw new Refusal(
      'forbidden',
      `${api.title} takes ${all.length} keys. Give its credential again, as ${keyForm(all)}.`,
    );
  }
  for (const [at, place] of all.entries()) {
    const key = parts.slice(at, at === all.length - 1 ? undefined : at + 1).join(':');
    if ('query' in place) setQuery(url, { [place.query]: key });
    else headers.set(place.header, (place.prefix ?? '') + key + otherCookies(place.header, headers));
  }
}

const otherCookies = (header: string, headers: Headers) =>
  /^cookie$/i.test(header) && headers.has('Cookie') ? `; ${headers.get('Cookie')}` : '';
