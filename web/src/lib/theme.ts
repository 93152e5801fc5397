import { storedCell } from "./stored";

/** "light", "dark", or empty to follow the system. */
export const theme = storedCell("theme");

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function apply(): void {
  document.documentElement.dataset.theme = theme.value;
}
apply();
theme.subscribe(apply);

/** Returns the function that unsubscribes. */
export function onColoursChanged(listener: () => void): () => void {
  const unsubscribe = theme.subscribe(listener);
  systemIsDark.addEventListener("change", listener);
  return () => {
    unsubscribe();
    systemIsDark.removeEventListener("change", listener);
  };
}

/** One of the style sheet's colours, in a form that a canvas takes. */
export function resolveColour(name: string, opacity = 1): string {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `color-mix(in srgb, var(--${name}) ${100 * opacity}%, transparent)`;
  const colour = getComputedStyle(probe).color;
  probe.remove();
  return colour;
}
