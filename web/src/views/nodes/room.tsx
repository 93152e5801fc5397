import type { Worker } from "../../api/schema";
import { jobName, plural } from "../../lib/format";
import { extent } from "../../lib/numbers";
import { amountOf, withUnit } from "../../lib/resources";
import { href } from "../../lib/router";
import { occupantMatches } from "./layout";

interface RoomProps {
  worker: Worker;
  type: string;
  /** The capacity that would fill the width. */
  scale: number;
  /** If set, the jobs that do not match it recede. */
  sought?: string;
}

/** A worker's capacity, with a block for each job that has some of it. */
export function Room({ worker, type, scale, sought }: RoomProps) {
  const capacity = amountOf(worker.capacity, type);
  return (
    <div class={`room ${worker.state ?? ""}`} style={{ width: extent(capacity, scale) }}>
      {worker.occupants.map((occupant) => {
        const amount = amountOf(occupant.resources, type);
        const name = jobName(occupant.job, occupant.name);
        return (
          amount > 0 && (
            // The worker's own page lists these for the keyboard, which would drown in them here.
            <a
              key={occupant.job}
              class={sought && !occupantMatches(occupant, sought) ? "other" : undefined}
              style={{ width: extent(amount, capacity) }}
              href={href(["jobs", occupant.job])}
              tabIndex={-1}
              title={`${name}: ${plural(occupant.tasks, "task")}, ${withUnit(amount, type)}, in ${occupant.queue}`}
            >
              <span>{name}</span>
            </a>
          )
        );
      })}
    </div>
  );
}
