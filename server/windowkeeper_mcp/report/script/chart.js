// The chart: the window at each call against its budget, and how deep each cut was.

const MARGIN = { left: 44, right: 10, top: 16, bottom: 36 };
const LABEL_WIDTH = 52; // pixels that a label needs
const MOST_HEADROOM = 1.5; // one huge result must not flatten the rest

const brief = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 })
  .format;
const highest = (numbers) => numbers.reduce((most, number) => Math.max(most, number ?? 0), 1);

const SERIES = [
  [
    "unmanaged",
    "unmanaged_tokens",
    `with no management, up to ${brief(highest(moments.map((m) => m.unmanaged_tokens)))}`,
  ],
  ["budget", "budget_tokens", "budget"],
  ["measured", "measured_tokens", "provider's count"],
  ["window", "tokens", facts.kind === "saved" ? "history" : "window"],
].filter(
  ([name, key]) => (name !== "unmanaged" || records.size) && moments.some((moment) => moment[key]),
);

const cuts = moments
  .filter((moment) => moment.records.length)
  .map((moment) => {
    // Results may have come between its records, so their own depths are added up.
    const depth = sum(moment.records.map((record) => record.tokens_before - record.tokens_after));
    const after = moment.records.at(-1).tokens_after;
    return { moment, before: after + depth, after, depth };
  })
  .filter((cut) => cut.depth > 0);

/** 1, 2 or 5 times a power of ten, which gives at most so many steps. */
function roundStep(range, most) {
  for (let power = 1; ; power *= 10) {
    const digit = [1, 2, 5].find((digit) => range <= most * digit * power);
    if (digit) return digit * power;
  }
}

function scales() {
  const { width, height } = byId("chart").getBoundingClientRect();
  const usual = highest(moments.flatMap((m) => [m.tokens, m.budget_tokens, m.measured_tokens]));
  const deepest = highest(cuts.map((cut) => cut.before));
  const most = 1.05 * Math.min(Math.max(usual, deepest), MOST_HEADROOM * usual);
  const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
  const pitch = (right - left) / moments.length;
  const x = (moment) => left + pitch * (moment.index + 0.5);
  const y = (tokens) => bottom - ((bottom - MARGIN.top) * Math.min(tokens, most)) / most;
  return { left, right, bottom, most, pitch, x, y };
}

function drawChart() {
  const scale = scales();
  const { bottom, pitch, x } = scale;
  const band = ({ first, last }, top, height, kind) => {
    const width = x(last) - x(first) + pitch;
    return svg("rect", { class: kind, x: x(first) - pitch / 2, y: top, width, height });
  };
  const abandoned = runsOf(moments, (moment) => moment.is_abandoned).filter((run) => run.key);
  const presence = runsOf(moments, (moment) => view.presence?.[moment.index]).filter(
    (run) => run.key,
  );
  const cursor = x(view.moment);
  fill(
    byId("chart"),
    abandoned.map((run) => band(run, MARGIN.top, bottom - MARGIN.top, "abandoned")),
    axes(scale),
    SERIES.map(([name, key]) => curve(scale, name, key)),
    cutBars(scale),
    depthLabels(scale),
    presence.map((run) => band(run, bottom + 5, 8, "has")),
    svg("line", { class: "cursor", x1: cursor, x2: cursor, y1: MARGIN.top, y2: bottom + 16 }),
  );
  const legend = [
    ...SERIES.toReversed().map(([name, , label]) => [name, label]),
    cuts.length && ["cut", "cut"],
    abandoned.length && ["abandoned", "abandoned by a rewind"],
    presence.length && ["has", "had what you typed"],
  ];
  const sample = (name) => svg("svg", {}, svg("line", { class: name, x2: 18, y1: 4, y2: 4 }));
  fill(
    byId("legend"),
    legend.map((key) => key && html("span.whole", sample(key[0]), key[1])),
  );
}

function axes({ left, right, bottom, most, x, y }) {
  const step = roundStep(most, 5);
  const heights = Array.from({ length: Math.floor(most / step) + 1 }, (_, n) => n * step);
  const every = roundStep(moments.length, Math.max(1, (right - left) / LABEL_WIDTH));
  return [
    heights.map((tokens) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(tokens), y2: y(tokens) }),
      svg("text", { x: left - 6, y: y(tokens) + 4, "text-anchor": "end" }, brief(tokens)),
    ]),
    moments
      .filter((moment) => (moment.index + 1) % every === 0)
      .map((moment) =>
        svg("text", { x: x(moment), y: bottom + 30, "text-anchor": "middle" }, moment.name),
      ),
  ];
}

/** It breaks off where there is no figure, and where it leaves the top of the chart. */
function curve({ most, x, y }, name, key) {
  const fits = (moment) => moment?.[key] > 0 && moment[key] <= most;
  const isDrawn = (moment) => fits(moment) || (moment[key] > 0 && fits(moments[moment.index - 1]));
  return runsOf(moments, isDrawn)
    .filter((run) => run.key)
    .map(({ first, last }) => {
      const points = moments.slice(first.index, last.index + 1).map((m) => `${x(m)},${y(m[key])}`);
      return svg("polyline", { class: name, points: points.join(" ") });
    });
}

function cutBars({ pitch, x, y }) {
  const style = `stroke-width: ${Math.min(3, Math.max(1.5, 2 * pitch))}px`;
  return cuts.map(({ moment, before, after }) => {
    const title = `${commas(before)} → ${commas(after)}: ${moment.records.map(reasonOf).join("; ")}`;
    const place = { x1: x(moment), x2: x(moment), y1: y(before), y2: y(after) };
    return svg("line", { class: "cut", style, ...place }, svg("title", {}, title));
  });
}

/** The deepest cuts have their depth written above them, as far as there is room. */
function depthLabels({ right, x, y }) {
  const labels = new Map(); // by where they are
  for (const { moment, before, after, depth } of cuts.toSorted((a, b) => b.depth - a.depth)) {
    const middle = Math.min(x(moment), right - LABEL_WIDTH / 3);
    const hasRoom = [...labels.keys()].every((other) => Math.abs(other - middle) > LABEL_WIDTH);
    if (!hasRoom || y(after) - y(before) < 12) continue;
    const place = { x: middle, y: y(before) - 5, "text-anchor": "middle" };
    labels.set(middle, svg("text", { class: "depth", ...place }, `−${brief(depth)}`));
  }
  return [...labels.values()];
}

/** The call at a point. A cut is thin, so a near miss picks it. */
function momentAt(offset) {
  const { x } = scales();
  const distance = (moment) => Math.abs(x(moment) - offset);
  const near = cuts.filter((cut) => distance(cut.moment) <= 4).sort((a, b) => b.depth - a.depth);
  return near[0]?.moment ?? moments.reduce((a, b) => (distance(b) < distance(a) ? b : a));
}
