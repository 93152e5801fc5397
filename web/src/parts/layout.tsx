import type { ComponentChildren } from "preact";
import { useEffect, useId } from "preact/hooks";
import type { ApiError } from "../api/client";
import type { Live } from "../api/live";

interface Parent {
  children?: ComponentChildren;
}

interface PageProps extends Parent {
  title: string;
  /** The pages above this one. */
  trail?: { label: string; href: string }[];
  badge?: ComponentChildren;
  tools?: ComponentChildren;
}

export function Page({ title, trail = [], badge, tools, children }: PageProps) {
  useEffect(() => {
    document.title = `${title} · Muster`;
  }, [title]);
  return (
    <>
      <header class="page-head">
        <div class="page-name">
          {trail.map(({ label, href }) => (
            <span key={href} class="crumb">
              <a href={href}>{label}</a>
            </span>
          ))}
          <h1>{title}</h1>
          {badge}
        </div>
        <div class="tools">{tools}</div>
      </header>
      {children}
    </>
  );
}

interface PanelProps extends Parent {
  title: string;
  note?: ComponentChildren;
  tools?: ComponentChildren;
}

export function Panel({ title, note, tools, children }: PanelProps) {
  const id = useId();
  return (
    <section class="panel" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {note && <span class="quiet">{note}</span>}
        {tools && <div class="tools">{tools}</div>}
      </header>
      {children}
    </section>
  );
}

export function Empty({ children, command }: Parent & { command?: string }) {
  return (
    <div class="empty">
      <p>{children}</p>
      {command && <code class="command">{command}</code>}
    </div>
  );
}

/** Being refused, or finding nothing, is no alarm. */
export function Problem({ error }: { error: ApiError }) {
  const isCalm = ["permission_denied", "not_found"].includes(error.code);
  return (
    <p class={isCalm ? "empty" : "callout tone-failed"} role={isCalm ? "status" : "alert"}>
      {error.message}
    </p>
  );
}

interface LoadedProps<T> {
  live: Live<T>;
  children: (data: T) => ComponentChildren;
}

export function Loaded<T>({ live: { data, error }, children }: LoadedProps<T>) {
  if (data === undefined) {
    return error ? <Problem error={error} /> : <p class="empty loading">Loading…</p>;
  }
  return (
    <>
      {/* The shell says once, for all views, that the server is away. */}
      {error && error.code !== "unavailable" && <Problem error={error} />}
      {children(data)}
    </>
  );
}

/** Leaves out what has no value. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Figure({ label, note, children }: Parent & { label: string; note?: string }) {
  return (
    <div class="figure">
      <dt>{label}</dt>
      <dd class="value">{children}</dd>
      <dd class="quiet">{note}</dd>
    </div>
  );
}
