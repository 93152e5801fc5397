import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../lib/format";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** A "wide" column takes the spare room, and "prose" may wrap. */
  kind?: "number" | "wide" | "prose";
  /** It is left out of a narrow window. */
  isMinor?: boolean;
}

interface TableProps<Row> {
  label: string;
  rows: Row[];
  rowKey: (row: Row) => string | number;
  columns: (Column<Row> | false)[];
}

export function Table<Row>({ label, rows, rowKey, columns }: TableProps<Row>) {
  const shown = columns.filter((column) => column !== false);
  const classOf = ({ kind, isMinor }: Column<Row>) =>
    [kind, isMinor && "minor"].filter(Boolean).join(" ");
  return (
    <div class="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {shown.map((column) => (
              <th key={column.title} scope="col" class={classOf(column)}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={rowKey(row)}>
              {shown.map((column) => (
                <td key={column.title} class={classOf(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export const None = () => <span class="quiet">–</span>;

/** Zeros recede, so that the eye finds the rest. */
export const Count = ({ value }: { value: number }) => (
  <span class={value ? undefined : "quiet"}>{count(value)}</span>
);

export interface Paging {
  /** Unset on the first page. */
  cursor: number | undefined;
  isFirst: boolean;
  forward: (cursor: number) => void;
  back: () => void;
}

/** Cursors lead only forwards, so this keeps the way back. Another `filter` starts it again. */
export function usePaging(filter: string): Paging {
  const [kept, keep] = useState({ filter, cursors: [] as number[] });
  const cursors = kept.filter === filter ? kept.cursors : [];
  return {
    cursor: cursors.at(-1),
    isFirst: cursors.length === 0,
    forward: (cursor) => {
      if (cursor !== cursors.at(-1)) keep({ filter, cursors: [...cursors, cursor] });
    },
    back: () => keep({ filter, cursors: cursors.slice(0, -1) }),
  };
}

interface PagerProps {
  paging: Paging;
  next: number | undefined;
  children?: ComponentChildren;
}

export function Pager({ paging, next, children }: PagerProps) {
  if (paging.isFirst && next === undefined) return null;
  return (
    <div class="pager">
      <span class="quiet">{children}</span>
      <button disabled={paging.isFirst} onClick={paging.back}>
        Previous
      </button>
      <button disabled={next === undefined} onClick={() => paging.forward(next ?? 0)}>
        Next
      </button>
    </div>
  );
}
