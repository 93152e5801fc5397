import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { calendarDay, clockTime, compact, decimal, duration } from "../lib/format";
import { onColoursChanged, resolveColour } from "../lib/theme";
import { Key } from "./bar";
import type { Tone } from "./state";

const HEIGHT = 176;

export interface Series {
  label: string;
  tone: Tone;
  /** Series differ in this as well as in colour. */
  stroke: "area" | "line" | "dashed" | "dotted";
  /** Null leaves a gap. */
  values: (number | null)[];
}

interface ChartProps {
  label: string;
  unixMs: number[];
  series: Series[];
  unit: keyof typeof UNITS;
  /** What the legend shows while no point is picked. Default: each series' latest value. */
  summary?: { caption: string; values: number[] };
}

const DASHES = { area: [], line: [], dashed: [6, 4], dotted: [2, 3] };
const WHOLE_TICKS = Array.from({ length: 10 }, (_, power) => 10 ** power).flatMap((unit) =>
  [1, 2, 5].map((step) => step * unit),
);

const DURATION_TICKS = [
  ...[0.1, 0.2, 0.5, ...WHOLE_TICKS.filter((ms) => ms <= 10_000)],
  ...[0.5, 1, 2, 5, 10, 20, 30].map((minutes) => minutes * 60_000),
  ...[1, 2, 3, 6, 12, 24, 48, 120, 240, 2400].map((hours) => hours * 3_600_000),
];
const DAY_S = 86_400;

/** How the legend and the y axis write a value, and the steps that the axis may take. */
const UNITS = {
  tasks: { legend: decimal, axis: compact, ticks: WHOLE_TICKS },
  rate: { legend: decimal, axis: compact, ticks: [0.1, 0.2, 0.5, ...WHOLE_TICKS] },
  ms: { legend: duration, axis: duration, ticks: DURATION_TICKS },
};

function timeLabels(seconds: number[], step: number): string[] {
  return seconds.map((each) => {
    if (step >= DAY_S) return calendarDay(1000 * each);
    return step < 1
      ? `${(each % 60).toFixed(step < 0.1 ? 3 : 1)}s`
      : clockTime(1000 * each, step < 60);
  });
}

function optionsFor({ series, unit }: ChartProps, width: number): uPlot.Options {
  const axis = {
    font: `11px ${getComputedStyle(document.body).fontFamily}`,
    stroke: resolveColour("quiet"),
    ticks: { show: false },
  };
  return {
    width,
    height: HEIGHT,
    padding: [10, 28, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: { y: { range: (_, __, max) => [0, Math.max(1.08 * max, 1)] } },
    axes: [
      {
        ...axis,
        size: 24,
        space: 64,
        incrs: DURATION_TICKS.filter((ms) => ms >= 1).map((ms) => ms / 1000),
        grid: { show: false },
        values: (_, seconds, __, ___, step) => timeLabels(seconds, step),
      },
      {
        ...axis,
        size: 46,
        space: 34,
        incrs: UNITS[unit].ticks,
        grid: { stroke: resolveColour("line"), width: 1 },
        values: (_, values) => values.map(UNITS[unit].axis),
      },
    ],
    series: [
      {},
      ...series.map(({ tone, stroke }) => ({
        stroke: resolveColour(tone),
        fill: stroke === "area" ? resolveColour(tone, 0.14) : undefined,
        dash: DASHES[stroke].map((length) => length * devicePixelRatio),
        width: 1.75,
        points: { show: false, size: 4, fill: resolveColour(tone), filter: lonePoints },
      })),
    ],
  };
}

/** A value between two gaps would otherwise draw nothing. */
function lonePoints(plot: uPlot, series: number): number[] {
  const values = [...(plot.data[series] ?? [])];
  const has = (index: number) => typeof values[index] === "number";
  return [...values.keys()].filter((index) => has(index) && !has(index - 1) && !has(index + 1));
}

const dataOf = ({ unixMs, series }: ChartProps): uPlot.AlignedData => [
  unixMs.map((ms) => ms / 1000),
  ...series.map(({ values }) => values),
];

/** Lines over time. The pointer or the arrow keys pick a point, which the legend then gives. */
export function Chart(props: ChartProps) {
  const { label, unixMs, series, unit, summary } = props;
  const frame = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const latest = useRef(props);
  latest.current = props;
  const [picked, pick] = useState<number>();
  const labels = series.map((each) => each.label).join();

  useLayoutEffect(() => {
    const element = frame.current;
    if (!element) return;
    const create = () => {
      plot.current?.destroy();
      const options = optionsFor(latest.current, element.clientWidth);
      options.hooks = { setCursor: [({ cursor }) => pick(cursor.idx ?? undefined)] };
      plot.current = new uPlot(options, dataOf(latest.current), element);
    };
    create();
    const resizing = new ResizeObserver(() =>
      plot.current?.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    resizing.observe(element);
    const unsubscribe = onColoursChanged(create);
    return () => {
      unsubscribe();
      resizing.disconnect();
      plot.current?.destroy();
      plot.current = undefined;
    };
  }, [labels]);

  useLayoutEffect(() => plot.current?.setData(dataOf(latest.current)), [unixMs]);

  function moveCursor(index: number | undefined) {
    const ms = index === undefined ? undefined : unixMs[index];
    const left = ms === undefined ? -10 : (plot.current?.valToPos(ms / 1000, "x") ?? 0);
    plot.current?.setCursor({ left, top: left < 0 ? -10 : 0 });
  }

  function onKeyDown(event: KeyboardEvent) {
    const [last, from] = [unixMs.length - 1, picked ?? unixMs.length];
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: last }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    moveCursor(Math.min(Math.max(to, 0), last));
  }

  const pickedMs = picked === undefined ? undefined : unixMs[picked];
  const shown = (index: number) => {
    const values = series[index]?.values;
    const value =
      picked === undefined ? (summary?.values[index] ?? values?.at(-1)) : values?.[picked];
    return typeof value === "number" ? UNITS[unit].legend(value) : "–";
  };
  return (
    <div
      class="chart"
      role="group"
      aria-label={`${label}. The arrow keys read its values.`}
      tabIndex={0}
      onKeyDown={onKeyDown}
      onBlur={() => moveCursor(undefined)}
    >
      <ul class="legend" aria-live={picked === undefined ? "off" : "polite"}>
        {series.map(({ label, tone, stroke }, index) => (
          <Key key={label} swatch={`stroke ${stroke} tone-${tone}`}>
            {label} <b>{shown(index)}</b>
          </Key>
        ))}
        <li>{pickedMs === undefined ? summary?.caption : clockTime(pickedMs)}</li>
      </ul>
      <div ref={frame} class="plot" />
    </div>
  );
}
