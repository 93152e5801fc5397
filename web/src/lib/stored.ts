import { Cell } from "./cell";

/** A string that outlasts the page and is shared between tabs. Empty means unset. */
export function storedCell(name: string): Cell<string> {
  // One host may serve several pools, each under its own prefix.
  const key = `muster:${location.pathname}:${name}`;
  const cell = new Cell("");
  try {
    cell.set(localStorage.getItem(key) ?? "");
  } catch {
    // The browser forbids storage, so the value lasts as long as the page.
    return cell;
  }
  cell.subscribe((value) => {
    if (value) localStorage.setItem(key, value);
    else localStorage.removeItem(key);
  });
  addEventListener("storage", (event) => {
    if (event.key === key || event.key === null) cell.set(localStorage.getItem(key) ?? "");
  });
  return cell;
}
