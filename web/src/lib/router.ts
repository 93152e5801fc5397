import { Cell, useCell } from "./cell";

type Query = Record<string, string | number | undefined>;

/** An address such as `#/jobs/12?state=failed`, taken apart. */
export interface Place {
  path: string[];
  query: Record<string, string | undefined>;
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function readPlace(): Place {
  const [, path = "", query = ""] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return {
    path: path.split("/").filter(Boolean).map(decode),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

export const place = new Cell(readPlace());
addEventListener("hashchange", () => place.set(readPlace()));

export const usePlace = () => useCell(place);

/** An address in the present partition, unless `query` names another. */
export function href(path: (string | number)[], query: Query = {}): string {
  const search = new URLSearchParams();
  const all: Query = { partition: place.value.query.partition, ...query };
  for (const [name, value] of Object.entries(all)) {
    if (value !== undefined && value !== "") search.set(name, String(value));
  }
  return `#/${path.map(encodeURIComponent).join("/")}${search.size ? "?" : ""}${search.toString()}`;
}

/** Goes there, and leaves no trace of the present address in the history. */
export function replacePlace(address: string): void {
  history.replaceState(null, "", address);
  place.set(readPlace());
}

/** Views keep their filters in the address, so that a link or a reload shows the same. */
export function setQuery(changes: Query): void {
  replacePlace(href(place.value.path, { ...place.value.query, ...changes }));
}
