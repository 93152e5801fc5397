// Server-sent events, read with fetch because EventSource cannot send a bearer.
import { ApiError, asApiError, parseError, send } from "./client";
import type { RequestOf, ResponseOf, Route } from "./client";

const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 10_000;
// The server sends a comment every 15 s, so a stream that is silent for longer is dead.
const SILENCE_MS = 40_000;

export type StreamState = "connecting" | "live" | "reconnecting" | "paused" | "ended" | "refused";

interface Listener<Message> {
  /** Each "live" begins the stream anew. */
  onState: (state: StreamState, error?: ApiError) => void;
  onMessage: (message: Message) => void;
}

async function* readEvents(response: Response, onBytes: () => void) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let event = { name: "", data: "" };
  for (let read = await reader?.read(); read?.done === false; read = await reader?.read()) {
    onBytes();
    const lines = (unfinished + read.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("event:")) event.name = line.slice("event:".length).trim();
      if (line.startsWith("data:")) event.data += line.slice("data:".length);
      if (line.trim() !== "") continue;
      if (event.data) yield event;
      event = { name: "", data: "" };
    }
  }
}

/**
 * Keeps a stream open until it ends or is refused, and returns the function that stops it. A hidden
 * tab lets go, since all tabs share the browser's six connections to a host.
 */
export function follow<R extends Route>(
  route: R,
  request: RequestOf<R>,
  { onState, onMessage }: Listener<ResponseOf<R>>,
): () => void {
  let connection = new AbortController();
  let timer: number | undefined;
  let retryMs = FIRST_RETRY_MS;

  function disconnect() {
    connection.abort();
    clearTimeout(timer);
  }

  function stop() {
    disconnect();
    document.removeEventListener("visibilitychange", connect);
  }

  function fail(error: ApiError) {
    if (error.isPassing) {
      disconnect();
      timer = setTimeout(connect, retryMs * (0.5 + Math.random()));
      retryMs = Math.min(2 * retryMs, LAST_RETRY_MS);
    } else {
      stop();
    }
    onState(error.isPassing ? "reconnecting" : "refused", error);
  }

  function expectBytes() {
    clearTimeout(timer);
    timer = setTimeout(() => fail(asApiError("silence")), SILENCE_MS);
  }

  async function read(signal: AbortSignal) {
    expectBytes();
    const response = await send(route, request, { signal, accept: "text/event-stream" });
    onState("live");
    for await (const { name, data } of readEvents(response, expectBytes)) {
      if (name === "error") throw asApiError(parseError(data));
      if (name === "end") {
        stop();
        onState("ended");
        return;
      }
      retryMs = FIRST_RETRY_MS;
      onMessage(JSON.parse(data) as ResponseOf<R>);
    }
    throw new ApiError("unavailable", "The server closed the connection.");
  }

  function connect() {
    disconnect();
    if (document.hidden) {
      onState("paused");
      return;
    }
    connection = new AbortController();
    const { signal } = connection;
    read(signal).catch((thrown: unknown) => {
      if (!signal.aborted) fail(asApiError(thrown));
    });
  }

  document.addEventListener("visibilitychange", connect);
  onState("connecting");
  connect();
  return stop;
}
