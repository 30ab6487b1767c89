/** Marks the refusal of a client whose metadata document could not be fetched. `npm run smoke` looks for it. */
export const UNFETCHED_HEADER = 'Client-Metadata-Unavailable';
