import type { HttpError } from './http-error.ts';
import type { RequestContext } from './request-context.ts';

/**
 * Within a conversation, ChatGPT takes no notice of a 401 or 403. It offers to sign in only if the challenge comes as
 * a tool's error. The call has been refused either way: the client's name only chooses how that is said.
 */
export function toolChallenge(
  { headers, message }: HttpError,
  { request, message: asked, era, id }: RequestContext,
): Response | undefined {
  const challenge = headers['WWW-Authenticate'];
  const isChatGpt = /^openai-mcp|chatgpt/i.test(request.headers.get('user-agent') ?? '');
  if (!challenge || !isChatGpt || asked?.method !== 'tools/call' || id === null) return undefined;

  // OpenAI requires both parameters, and its example gives this error to a caller with no token too.
  const error = challenge.includes('error=') ? '' : ', error="insufficient_scope"';
  const result = {
    ...(era === 'modern' && { resultType: 'complete' }),
    isError: true,
    content: [{ type: 'text', text: `forbidden: ${message}` }],
    _meta: { 'mcp/www_authenticate': [`${challenge}${error}, error_description="Sign in to allow this."`] },
  };
  return Response.json({ jsonrpc: '2.0', id, result }, { headers });
}
