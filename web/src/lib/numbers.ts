export const sum = <T>(items: readonly T[], measure: (item: T) => number) =>
  items.reduce((total, item) => total + measure(item), 0);

export const greatest = <T>(items: readonly T[], measure: (item: T) => number) =>
  items.reduce((most, item) => Math.max(most, measure(item)), 0);

/** From 0 to 1, and 0 of nothing. */
export const fraction = (part: number, whole: number) =>
  whole > 0 ? Math.min(Math.max(part / whole, 0), 1) : 0;

/** The same, as a CSS length. */
export const extent = (part: number, whole: number) => `${100 * fraction(part, whole)}%`;
