// A filtered page may come back short or empty although more follow, so these read on.
import { call, type RequestOf } from "./client";

// Beyond this, a page is shown short, and its reader can ask for the next.
const MAX_CALLS = 20;

export interface Page<T> {
  items: T[];
  /** Unset at the end. */
  next?: number;
}

async function fill<T>(
  size: number,
  start: number | undefined,
  read: (from: number | undefined, limit: number) => Promise<Page<T>>,
): Promise<Page<T>> {
  const items: T[] = [];
  let next = start;
  for (let calls = 0; calls < MAX_CALLS && items.length < size; calls++) {
    const page = await read(next, size - items.length);
    items.push(...page.items);
    next = page.next;
    if (next === undefined) break;
  }
  return { items, next };
}

type Sized<Request> = Request & { limit: number };

export const readJobs = (request: Sized<RequestOf<"GET /v1/jobs">>, signal: AbortSignal) =>
  fill(request.limit, request.cursor, async (cursor, limit) => {
    const page = await call("GET /v1/jobs", { ...request, cursor, limit }, { signal });
    return { items: page.jobs, next: page.next_cursor || undefined };
  });

export const readEvents = (request: Sized<RequestOf<"GET /v1/events">>, signal: AbortSignal) =>
  fill(request.limit, request.cursor, async (cursor, limit) => {
    const page = await call("GET /v1/events", { ...request, cursor, limit }, { signal });
    return { items: page.events, next: page.next_cursor || undefined };
  });

export const readTasks = (
  request: Sized<RequestOf<"GET /v1/jobs/{job}/tasks">>,
  signal: AbortSignal,
) =>
  fill(request.limit, request.from_task, async (from_task, limit) => {
    const fields = { ...request, from_task, limit };
    const page = await call("GET /v1/jobs/{job}/tasks", fields, { signal });
    return { items: page.tasks, next: page.next_task };
  });
