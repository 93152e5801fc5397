import { Cell } from "../lib/cell";
import type { Changes } from "./schema";
import { follow, type StreamState } from "./stream";

/** The latest news, from the server or from an action on this page. */
export const changes = new Cell<Partial<Changes> & { isOwnDoing?: boolean }>({});
export const connection = new Cell<StreamState>("connecting");

export const refreshEverything = () => changes.set({ missed: true, isOwnDoing: true });

/** Returns the function that stops it. */
export const watchChanges = () =>
  follow(
    "GET /v1/changes",
    {},
    {
      onMessage: (message) => changes.set(message),
      onState: (state, error) => {
        connection.set(state);
        // The pass was revoked in mid-stream. The next call signs out.
        if (error?.code === "unauthenticated") refreshEverything();
      },
    },
  );

/** Says whether some news may have changed what a view shows. */
export type Concern = (news: Partial<Changes>) => boolean | undefined;

export const anyJob: Concern = (news) => news.more_jobs || Boolean(news.jobs?.length);

export const oneJob =
  (job: number): Concern =>
  (news) =>
    news.more_jobs || news.jobs?.some(({ id }) => id === job);
