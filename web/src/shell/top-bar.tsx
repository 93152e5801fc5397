import { connection } from "../api/changes";
import { useLive } from "../api/live";
import type { Caller } from "../api/schema";
import { signOut } from "../api/session";
import type { StreamState } from "../api/stream";
import { useCell } from "../lib/cell";
import { capitalised } from "../lib/format";
import { href, usePlace } from "../lib/router";
import { theme } from "../lib/theme";

const SECTIONS = ["", "queues", "jobs", "nodes", "rollouts", "fleets"];

const CONNECTION_WORDS: Record<StreamState, string> = {
  connecting: "Connecting",
  live: "Live",
  reconnecting: "Reconnecting",
  paused: "Paused",
  ended: "Not live",
  refused: "Not live",
};

function PartitionPicker() {
  const { path, query } = usePlace();
  const live = useLive("GET /v1/partitions", {}, { everyMs: 60_000 });
  const present = query.partition ?? "default";
  const names = new Set([...(live.data?.partitions.map(({ name }) => name) ?? []), present]);
  if (names.size < 2) return null;
  return (
    <label>
      <span class="quiet minor">Partition </span>
      <select
        aria-label="Partition"
        value={present}
        onChange={({ currentTarget }) => {
          location.hash = href(path.slice(0, 1), { partition: currentTarget.value });
        }}
      >
        {[...names].map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
    </label>
  );
}

export function TopBar({ caller }: { caller: Caller | undefined }) {
  const [present = ""] = usePlace().path;
  const state = useCell(connection);
  return (
    <header class="top-bar">
      <span class="brand" title={caller && `Muster ${caller.server_version}`}>
        <img src="icon.svg" alt="" width={22} height={22} />
        <span class="minor">Muster</span>
      </span>
      <nav aria-label="Views">
        {SECTIONS.map((section) => (
          <a key={section} href={href([section])} aria-current={section === present && "page"}>
            {capitalised(section || "overview")}
          </a>
        ))}
      </nav>
      <div class="tools">
        <span class={`connection ${state}`} role="status">
          {CONNECTION_WORDS[state]}
        </span>
        <PartitionPicker />
        <select
          aria-label="Theme"
          value={useCell(theme)}
          onChange={(event) => theme.set(event.currentTarget.value)}
        >
          <option value="">System theme</option>
          <option value="light">Light</option>
          <option value="dark">Dark</option>
        </select>
        <span class="clipped caller minor" title={caller && `Role: ${caller.role ?? "user"}`}>
          {caller?.user}
        </span>
        <button onClick={signOut}>Sign out</button>
      </div>
    </header>
  );
}
