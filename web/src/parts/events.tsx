import type { ComponentChildren } from "preact";
import type { Concern } from "../api/changes";
import { useLoaded } from "../api/live";
import { readEvents } from "../api/pages";
import type { Event, Subject } from "../api/schema";
import { href } from "../lib/router";
import { Empty, Loaded, Panel } from "./layout";
import { Pager, usePaging } from "./table";
import { When } from "./time";

const PAGE_SIZE = 8;

function addressOf({ subject, name }: Event): string {
  if (subject === "job") return href(["jobs", name]);
  if (subject === "deployment") return href(["rollouts", name]);
  // The name may be a rule's labels, or a worker that has left.
  if (subject === "worker") return href(["nodes"], { find: name });
  return href([subject === "fleet" ? "fleets" : "queues"]);
}

export function Happening(props: { unixMs: number; user: string; children: ComponentChildren }) {
  return (
    <li>
      <When unixMs={props.unixMs} />
      <span>
        {props.children}
        {props.user && <span class="quiet by">{props.user}</span>}
      </span>
    </li>
  );
}

interface EventsProps {
  subject?: Subject;
  name?: string;
  /** What else adds to the list, besides the partition's events. */
  when?: Concern;
}

export function Events({ subject, name, when }: EventsProps) {
  const paging = usePaging("");
  const request = { subject, name, cursor: paging.cursor, limit: PAGE_SIZE, newest_first: true };
  const live = useLoaded(JSON.stringify(request), (signal) => readEvents(request, signal), {
    when: (news) => news.events || when?.(news),
  });
  return (
    <Panel title="Recent events">
      <Loaded live={live}>
        {({ items, next }) => (
          <>
            {items.length === 0 && <Empty>Nothing has happened yet.</Empty>}
            <ol class="events">
              {items.map((event) => (
                <Happening key={event.id} unixMs={event.at_unix_ms} user={event.user}>
                  {subject ? event.sentence : <a href={addressOf(event)}>{event.sentence}</a>}
                </Happening>
              ))}
            </ol>
            <Pager paging={paging} next={next} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
