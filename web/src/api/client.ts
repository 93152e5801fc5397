import { Cell } from "../lib/cell";
import { place } from "../lib/router";
import { storedCell } from "../lib/stored";
import { setClockBy } from "./clock";
import type { Routes } from "./schema";

export type Route = keyof Routes;
export type RequestOf<R extends Route> = Partial<Routes[R]["request"]>;
export type ResponseOf<R extends Route> = Routes[R]["response"];

/** The bearer of every call. Unlike a cookie, no other site can make the browser send it. */
export const pass = storedCell("pass");

/** Whether it was the server that ended the last pass. */
export const passLapsed = new Cell(false);
pass.subscribe(() => passLapsed.set(false));

export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }

  /** Whether the same call might do better later. */
  get isPassing(): boolean {
    return ["unavailable", "timed_out", "exhausted", "internal"].includes(this.code);
  }
}

export const asApiError = (thrown: unknown) =>
  thrown instanceof ApiError ? thrown : new ApiError("unavailable", "The server does not answer.");

export function parseError(body: string): ApiError | undefined {
  try {
    const { error } = JSON.parse(body) as { error: { code: string; message: string } };
    return new ApiError(error.code, error.message);
  } catch {
    return undefined;
  }
}

interface Options {
  signal?: AbortSignal;
  accept?: string;
  /** In place of the pass. */
  bearer?: string;
}

/** Puts each field in the path if the route names it, and otherwise in the query or the body. */
function encode(route: Route, request: object) {
  const [method = "", template = ""] = route.split(" /");
  const fields = new Map<string, unknown>(Object.entries(request));
  const path = template.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = fields.get(name);
    fields.delete(name);
    return encodeURIComponent(String(value));
  });
  const { partition } = place.value.query;
  const query = new URLSearchParams(partition ? { partition } : {});
  if (method === "GET") {
    for (const [name, value] of fields) {
      for (const each of [value ?? []].flat() as (string | number | boolean)[]) {
        query.append(name, String(each));
      }
    }
  }
  return {
    url: query.size ? `${path}?${query.toString()}` : path,
    method,
    body: method === "GET" ? undefined : JSON.stringify(Object.fromEntries(fields)),
  };
}

export async function send<R extends Route>(
  route: R,
  request: RequestOf<R>,
  { signal, accept = "application/json", bearer = pass.value }: Options,
): Promise<Response> {
  const { url, method, body } = encode(route, request);
  const headers = { Authorization: `Bearer ${bearer}`, Accept: accept };
  const response = await fetch(url, { method, body, headers, signal, cache: "no-store" });
  setClockBy(response);
  if (response.ok) return response;
  if (response.status === 401 && bearer === pass.value) {
    pass.set("");
    passLapsed.set(true);
  }
  throw (
    parseError(await response.text()) ??
    new ApiError("unavailable", `The server answered with status ${response.status}.`)
  );
}

export async function call<R extends Route>(
  route: R,
  request: RequestOf<R>,
  options: Options = {},
): Promise<ResponseOf<R>> {
  return (await (await send(route, request, options)).json()) as ResponseOf<R>;
}
