import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ApiError } from "../../api/client";
import type { OutputStream, Task } from "../../api/schema";
import { follow, type StreamState } from "../../api/stream";
import { Choice } from "../../parts/controls";
import { Empty, Panel, Problem } from "../../parts/layout";
import { LogBuffer, readable, TAIL_BYTES } from "./log-buffer";

const REDRAW_MS = 100;

interface Source {
  job: number;
  task: number;
  attempt: number;
  stream: OutputStream | undefined;
  /** Whether more may come. */
  isLive: boolean;
}

interface Reading {
  buffer: LogBuffer;
  state: StreamState;
  error?: ApiError;
}

function useLog({ job, task, attempt, stream, isLive }: Source): Reading {
  const [reading, setReading] = useState<Reading>({ buffer: new LogBuffer(), state: "connecting" });
  useEffect(() => {
    let latest: Reading = { buffer: new LogBuffer(), state: "connecting" };
    let timer: number | undefined;
    const redrawSoon = () => {
      timer ??= setTimeout(() => {
        timer = undefined;
        setReading({ ...latest });
      }, REDRAW_MS);
    };
    const stop = follow(
      "GET /v1/jobs/{job}/logs",
      { job: String(job), task, attempt, stream, follow: isLive, tail_bytes: TAIL_BYTES },
      {
        // Reading the tail again costs less than catching up on all that was missed.
        onState: (state, error) => {
          latest = { buffer: state === "live" ? new LogBuffer() : latest.buffer, state, error };
          // What is on show stays until there is something to put in its place.
          if (state !== "connecting" && (state !== "live" || isLive)) redrawSoon();
        },
        onMessage: (chunk) => {
          // A stream that follows goes on into the task's next attempt.
          if (chunk.next?.attempt !== attempt) return;
          latest.buffer.add(chunk);
          redrawSoon();
        },
      },
    );
    return () => {
      stop();
      clearTimeout(timer);
    };
  }, [job, task, attempt, stream, isLive]);
  return reading;
}

function Output(source: Source) {
  const { buffer, state, error } = useLog(source);
  const pane = useRef<HTMLPreElement>(null);
  // It keeps to the end until the reader scrolls away from there.
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) pane.current?.scrollTo(0, pane.current.scrollHeight);
  });

  if (buffer.pieces.length === 0) {
    if (error) return <Problem error={error} />;
    if (state === "connecting") return <p class="empty loading">Loading…</p>;
    return <Empty>{source.isLive ? "It has printed nothing yet." : "It printed nothing."}</Empty>;
  }
  return (
    <>
      {error && <Problem error={error} />}
      <pre
        ref={pane}
        class="log"
        role="region"
        aria-label="Output"
        tabIndex={0}
        onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) => {
          isAtEnd.current = scrollTop + clientHeight >= scrollHeight - 8;
        }}
      >
        {buffer.pieces.map(({ id, stream, text }) => (
          <span key={id} class={stream}>
            {readable(text)}
          </span>
        ))}
      </pre>
      {buffer.isCut && (
        <p class="quiet">
          This is only its end. For all of it:{" "}
          <code>
            muster logs {source.job}:{source.task} --attempt {source.attempt}
          </code>
        </p>
      )}
    </>
  );
}

export function Log({ job, task }: { job: number; task: Task }) {
  const [stream, setStream] = useState<OutputStream | "">("");
  const [picked, pick] = useState<number>();
  const attempt = task.history.find(({ number }) => number === picked) ?? task.history.at(-1);
  if (!attempt) {
    return (
      <Panel title="Log">
        <Empty>{task.outcome ? "It never started." : "It has not started."}</Empty>
      </Panel>
    );
  }
  const isLive = attempt.state === "running";
  return (
    <Panel
      title="Log"
      note={isLive && "following"}
      tools={
        <>
          {task.history.length > 1 && (
            <select
              aria-label="Attempt"
              value={picked ?? ""}
              onChange={(event) => pick(Number(event.currentTarget.value) || undefined)}
            >
              <option value="">Latest attempt</option>
              {task.history.map(({ number }) => (
                <option key={number} value={number}>
                  Attempt {number}
                </option>
              ))}
            </select>
          )}
          <Choice
            label="Stream"
            value={stream}
            options={[
              ["", "Both"],
              ["stdout", "stdout"],
              ["stderr", "stderr"],
            ]}
            onChange={setStream}
          />
        </>
      }
    >
      <Output
        job={job}
        task={task.task}
        attempt={attempt.number}
        stream={stream || undefined}
        isLive={isLive}
      />
    </Panel>
  );
}
