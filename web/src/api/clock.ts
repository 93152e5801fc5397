// Ages are of the server's times, so they must not depend on the browser's clock being right.

// The Date header counts whole seconds and takes time to arrive, so less than this is noise.
const NOTICEABLE_MS = 5000;

let offsetMs = 0;

export const serverNow = () => Date.now() + offsetMs;

export function setClockBy(response: Response): void {
  const errorMs = Date.parse(response.headers.get("Date") ?? "") - serverNow();
  if (Math.abs(errorMs) > NOTICEABLE_MS) offsetMs += errorMs;
}
