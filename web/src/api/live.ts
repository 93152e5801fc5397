import { useEffect, useRef, useState } from "preact/hooks";
import { changes, type Concern } from "./changes";
import { asApiError, call } from "./client";
import type { ApiError, RequestOf, ResponseOf, Route } from "./client";

const MIN_REST_MS = 1000;
// A costly read rests this many times as long as it took, so a huge pool is asked less often.
const REST_PER_WORK = 4;
const MAX_REST_MS = 10_000;
const RETRY_MS = 5000;

/** Has neither field until the first answer. Data outlasts an error that may pass. */
export interface Live<T> {
  data?: T;
  error?: ApiError;
}

interface Refresh {
  when?: Concern;
  /** For what changes with time alone. */
  everyMs?: number;
}

/** Loads at once when `key` changes, and again as `refresh` says, one load at a time. */
export function useLoaded<T>(
  key: string,
  load: (signal: AbortSignal) => Promise<T>,
  refresh: Refresh,
): Live<T> {
  const [live, setLive] = useState<Live<T>>({});
  const latest = useRef({ load, refresh });
  latest.current = { load, refresh };

  useEffect(() => {
    const unmounted = new AbortController();
    const { signal } = unmounted;
    let phase: "ready" | "loading" | "resting" = "ready";
    let isStale = true;
    let timer: number | undefined;

    async function reload() {
      if (phase !== "ready" || !isStale || document.hidden) return;
      clearTimeout(timer);
      [phase, isStale] = ["loading", false];
      const began = performance.now();
      const { data, error }: Live<T> = await latest.current.load(signal).then(
        (data) => ({ data }),
        (thrown: unknown) => ({ error: asApiError(thrown) }),
      );
      if (signal.aborted) return;
      setLive((before) => ({ data: error?.isPassing ? before.data : data, error }));
      const restMs = Math.min(REST_PER_WORK * (performance.now() - began), MAX_REST_MS);
      const nextMs = error?.isPassing ? RETRY_MS : latest.current.refresh.everyMs;
      phase = "resting";
      timer = setTimeout(wake, Math.max(restMs, MIN_REST_MS), nextMs);
    }

    function wake(nextMs?: number) {
      phase = "ready";
      if (nextMs) timer = setTimeout(invalidate, nextMs - MIN_REST_MS);
      void reload();
    }

    function invalidate() {
      isStale = true;
      void reload();
    }

    const unsubscribe = changes.subscribe((news) => {
      // Whoever has just acted should not wait to see the effect.
      if (news.isOwnDoing && phase === "resting") phase = "ready";
      if (news.missed || latest.current.refresh.when?.(news)) invalidate();
    });
    document.addEventListener("visibilitychange", invalidate, { signal });
    invalidate();
    return () => {
      unsubscribe();
      unmounted.abort();
      clearTimeout(timer);
    };
  }, [key]);

  return live;
}

export function useLive<R extends Route>(
  route: R,
  request: RequestOf<R>,
  refresh: Refresh = {},
): Live<ResponseOf<R>> {
  const key = JSON.stringify([route, request]);
  return useLoaded(key, (signal) => call(route, request, { signal }), refresh);
}
