// What chart.py gathered, as jobs and their bars, and the slots that each bar stands on.
// Users' text reaches only fillText and textContent, here and in the scripts that follow.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const steps = data.times.length;
const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 6 });
const number = (value) => numbers.format(value);
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const most = (values, least) => values.reduce((a, b) => Math.max(a, b), least);

// The last index whose value is at most `wanted`, or -1.
function lastAtMost(count, valueAt, wanted) {
  let low = -1, high = count - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (valueAt(middle) <= wanted) low = middle;
    else high = middle - 1;
  }
  return low;
}

const levelAt = ([when, levels], step) => levels[lastAtMost(when.length, (i) => when[i], step)] ?? null;
const timeAt = (step) => data.times[clamp(step, 0, steps - 1)];

const jobs = data.jobs.map(([label, submit, settings]) => ({ label, submit, settings, bars: data.sides.map(() => []) }));
const sides = data.sides.map(({ bars: rows, reasons }, index) => {
  const bars = rows.map(([at, jobClass, outcome, start, end, attempt, followed, ending]) => {
    const bar = { job: jobs[at], jobClass, outcome, start, end, attempt, followed, ending, side: index };
    bar.isRun = outcome !== null;
    const before = bar.job.bars[index].at(-1);
    bar.isVictim = !bar.isRun && before?.end === start && /^preempted(?!.*as recorded)/.test(before.ending);
    bar.job.bars[index].push(bar);
    return bar;
  });
  const name = data.sides.length > 1 ? data.names[index] : data.names.join(" and ");
  return { name, reasons, runs: bars.filter((bar) => bar.isRun), waits: bars.filter((bar) => !bar.isRun) };
});

// A job's user, queue, project, tasks and request, as they last were.
const classOf = (job) => data.classes[job.bars.flat().at(-1).jobClass];

const NOT_TRIED = "not tried in the round that preempted it";

// A wait, cut wherever its reason changes. A job's own reason comes before that of its class.
function reasonsOf(bar) {
  const reasons = sides[bar.side].reasons, from = Math.max(0, bar.start + bar.isVictim);
  const lists = [reasons[`job ${bar.job.label}`], reasons[bar.jobClass]].filter(Boolean);
  const placeAt = (list, step) => lastAtMost(list.length, (i) => list[i][0], step);
  const changes = lists.flatMap((list) => list.slice(placeAt(list, from) + 1, placeAt(list, bar.end - 1) + 1));
  // No PEND of the round that preempts a job stands for it.
  const parts = bar.isVictim ? [{ start: bar.start, end: bar.end, text: NOT_TRIED, causes: NOT_TRIED }] : [];
  if (bar.isVictim && from >= bar.end) return parts;
  for (const start of new Set([from, ...changes.map(([step]) => step).sort((a, b) => a - b)])) {
    const spans = lists.map((list) => list[placeAt(list, start)]);
    const [since, outcome, hostsVary] = spans.find((span) => span && span[1] !== null) ?? [];
    const [text, causes] = data.outcomes[outcome] ?? ["", ""], last = parts.at(-1);
    if (last?.text === text) last.hostsVary ||= hostsVary;
    else {
      if (last) last.end = start;
      parts.push({ start, end: bar.end, text, causes, since, hostsVary });
    }
  }
  return parts;
}

// Some recordings hold no reasons, and then only the replay can tell why a job waited.
const explaining = sides.map((side) => Object.keys(side.reasons).length > 0);

// Marks each bar that the other side lacks.
if (sides.length > 1)
  for (const job of jobs) {
    const [ours, theirs] = job.bars.map((bars) => new Map(bars.map((bar) => [[bar.outcome, bar.start, bar.end].join(), bar])));
    const why = (bar) => (bar.isRun || explaining.includes(false) ? "" : JSON.stringify(reasonsOf(bar)));
    for (const [own, other] of [[ours, theirs], [theirs, ours]])
      for (const [key, bar] of own) {
        const alike = other.has(key) && why(bar) === why(other.get(key));
        bar.differs = !alike && !bar.followed;
        job.differs ||= !alike;
      }
  }

// Takes the lowest free stretches of a host. The last one has no end, so an overfull host grows.
function take(free, wanted) {
  const taken = [];
  while (wanted > 0) {
    const [from, to] = free[0], size = Math.min(wanted, to - from);
    taken.push([from, from + size]);
    if (from + size < to) free[0] = [from + size, to];
    else free.shift();
    wanted -= size;
  }
  return taken;
}

function giveBack(free, [from, to]) {
  let at = free.findIndex((stretch) => stretch[0] >= to);
  if (free[at][0] === to) to = free.splice(at, 1)[0][1];
  if (at && free[at - 1][1] === from) from = free.splice(--at, 1)[0][0];
  free.splice(at, 0, [from, to]);
}

// Gives each bar `pieces` of [row, from, to], and raises `heights` to what each row needed.
function stack(bars, heights, needsOf) {
  const free = heights.map(() => [[0, Infinity]]), ending = new Map();
  let step = 0;
  for (const bar of bars) {
    for (; step <= bar.start; step++)
      for (const ended of ending.get(step) ?? [])
        for (const [row, ...stretch] of ended.pieces) giveBack(free[row], stretch);
    bar.pieces = [];
    if (bar.end <= bar.start) continue;
    for (const [row, size] of needsOf(bar))
      for (const [from, to] of take(free[row], size)) {
        bar.pieces.push([row, from, to]);
        heights[row] = Math.max(heights[row], to);
      }
    if (!ending.has(bar.end)) ending.set(bar.end, []);
    ending.get(bar.end).push(bar);
  }
}

function* slotsOf(bar) {
  for (const [slots, ...edges] of data.outcomes[bar.outcome].slice(1))
    for (let i = 0; i < edges.length; i += 2)
      for (let host = edges[i]; host < edges[i + 1]; host++) yield [host, Math.ceil(slots)];
}

// A host's row is one unit high, as is a lane of waits. Pieces that touch become one block.
const heights = data.slots.map((slots) => Math.max(1, slots)), waitLanes = [0];
for (const side of sides) {
  stack(side.runs, heights, slotsOf);
  stack(side.waits, waitLanes, () => [[0, 1]]);
}
for (const bar of sides.flatMap((side) => [side.runs, side.waits].flat())) {
  bar.blocks = [];
  for (const [host, from, to] of bar.pieces.sort((a, b) => a[0] - b[0])) {
    const [top, bottom] = bar.isRun ? [host + from / heights[host], host + to / heights[host]] : [from, to];
    const last = bar.blocks.at(-1);
    if (last && last[1] === top) last[1] = bottom;
    else bar.blocks.push([top, bottom]);
  }
  delete bar.pieces;
}
