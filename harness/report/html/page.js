// Draws what chart.py gathered. Users' text reaches only fillText and textContent.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const steps = data.times.length;
const LEFT = 84, RIGHT = 8, HEAD = 22, AXIS = 22, WAIT_LANE = 22;
const JOB_COLOURS = [
  "#8db4f2", "#7fd0b8", "#f2c879", "#b9a5ec", "#9fd18a", "#7ec8e3",
  "#e6b391", "#d7a6d8", "#c7cf7c", "#a3b2cc", "#6fbfc4",
];

// The model: bars, and the slots that they stand on

function barsOf(side, other, kind) {
  const key = (row) => row.slice(0, 4).join();
  const theirs = new Set(other[kind].map(key));
  return side[kind].map((row) => {
    const [job, what, start, end, followed] = row;
    const differs = !followed && !theirs.has(key(row));
    return { job: data.jobs[job], what: data.whats[what], start, end, followed, differs };
  });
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
  for (const [tasks, , edges] of bar.what[0])
    for (let i = 0; i < edges.length; i += 2)
      for (let host = edges[i]; host < edges[i + 1]; host++) yield [host, Math.ceil(tasks)];
}

const heights = data.slots.map((slots) => Math.max(1, slots)), waitLanes = [0];
const sides = data.sides.map((side, index) => {
  const other = data.sides[1 - index];
  const runs = barsOf(side, other, "runs"), waits = barsOf(side, other, "waits");
  stack(runs, heights, slotsOf);
  stack(waits, waitLanes, () => [[0, 1]]);
  return { name: side.name, unknown: side.unknown, runs, waits };
});

// A host's row is one unit high, and pieces that touch become one block.
for (const side of sides)
  for (const bar of side.runs) {
    bar.blocks = [];
    for (const [host, from, to] of bar.pieces.sort((a, b) => a[0] - b[0])) {
      const top = host + from / heights[host], bottom = host + to / heights[host];
      const last = bar.blocks.at(-1);
      if (last && last[1] === top) last[1] = bottom;
      else bar.blocks.push([top, bottom]);
    }
    delete bar.pieces;
  }

// The view

const hostCount = Math.max(1, data.hosts.length);
const lastTime = data.times[steps - 1];
const endTime = lastTime + Math.max(1, (lastTime - data.times[0]) / 50);
const view = { byTime: steps > 60 && lastTime > data.times[0], query: "" };
const at = (step) => (view.byTime ? data.times[step] ?? endTime : step);
const number = (value) => value.toLocaleString("en");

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

const levelAt = ([when, levels], step) => levels[lastAtMost(when.length, (i) => when[i], step)];
const moment = (step) => `round ${data.first + step}, time ${data.times[step]}`;

function matches([label, ...names]) {
  const query = view.query;
  return !query || label === query || label.startsWith(`${query}[`) || names.slice(0, 3).includes(query);
}

class Panel {
  constructor(parent, height, label) {
    this.canvas = parent.appendChild(document.createElement("canvas"));
    this.canvas.style.height = `${(this.height = height)}px`;
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute("aria-label", label);
    this.pen = this.canvas.getContext("2d");
    listen(this);
  }

  x(step) {
    const x = LEFT + ((at(step) - view.left) / (view.right - view.left)) * this.span;
    return Math.min(Math.max(x, LEFT - 4), LEFT + this.span + 4);
  }

  valueAt(x) {
    return view.left + ((x - LEFT) / this.span) * (view.right - view.left);
  }

  stepAt(x) {
    return Math.max(0, lastAtMost(steps, at, this.valueAt(x)));
  }

  fill(colour, ...box) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(...box);
  }

  text(words, x, y, colour, { align = "left", bold = false, room = Infinity } = {}) {
    const pen = this.pen;
    pen.font = `${bold ? 600 : 400} 11px system-ui, sans-serif`;
    const width = pen.measureText(words).width;
    if (width > room) words = `${words.slice(0, Math.max(0, (words.length * room) / width - 2))}…`;
    Object.assign(pen, { fillStyle: colour, textAlign: align, textBaseline: "middle" });
    pen.fillText(words, x, y);
    return Math.min(width, room);
  }

  clipped(top, height, paint) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(LEFT, top, this.span, height);
    this.pen.clip();
    paint();
    this.pen.restore();
  }

  draw(colours) {
    const width = this.canvas.clientWidth, scale = devicePixelRatio;
    Object.assign(this.canvas, { width: width * scale, height: this.height * scale });
    this.pen.scale(scale, scale);
    this.span = width - LEFT - RIGHT;
    this.paint(colours);
    if (data.marked !== null)
      this.clipped(HEAD - 4, this.bottom - HEAD + 4, () =>
        this.fill(colours.bad, this.x(data.marked) - 1, 0, 2, this.bottom));
  }

  axis(colours) {
    const rough = Math.max(1, ((view.right - view.left) * 110) / this.span);
    const power = 10 ** Math.floor(Math.log10(rough));
    const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    const offset = view.byTime ? 0 : data.first, y = this.bottom + 11;
    const first = Math.ceil((view.left + offset) / gap) * gap;
    for (let tick = first, left = 99; tick - offset < view.right && left--; tick += gap) {
      const x = LEFT + ((tick - offset - view.left) / (view.right - view.left)) * this.span;
      this.fill(colours.muted, x, this.bottom, 1, 4);
      if (x < LEFT + this.span - 7 * number(tick).length) this.text(number(tick), x + 4, y, colours.muted);
    }
    this.text(view.byTime ? "time (s)" : "round", LEFT - 8, y, colours.muted, { align: "right" });
  }
}

class Timeline extends Panel {
  constructor(side, index) {
    const tallest = heights.reduce((a, b) => Math.max(a, b), 1);
    const hosts = Math.min(340, hostCount * Math.min(64, Math.max(30, tallest * 20)));
    const bottom = HEAD + hosts + (waitLanes[0] && waitLanes[0] * WAIT_LANE + 4);
    super(byId("timelines"), bottom + AXIS, `Jobs on hosts: ${side.name}`);
    Object.assign(this, { side, index, hosts, bottom });
  }

  y(row) {
    return HEAD + ((row - view.top) / (view.bottom - view.top)) * this.hosts;
  }

  rowAt(y) {
    return view.top + ((y - HEAD) / this.hosts) * (view.bottom - view.top);
  }

  laneTop(bar) {
    return HEAD + this.hosts + 4 + bar.pieces[0][1] * WAIT_LANE;
  }

  shown(bars) {
    return bars.filter((bar) => at(bar.end) >= view.left && at(bar.start) <= view.right);
  }

  paint(colours) {
    this.text(this.side.name, 0, HEAD / 2, this.index ? colours.second : colours.first, { bold: true });
    this.clipped(HEAD, this.hosts, () => {
      const rows = view.bottom - view.top, apart = this.hosts / rows >= 10;
      for (let row = view.top; row < view.bottom; row += apart ? 1 : rows)
        this.fill(colours.lane, LEFT, this.y(row) + 1, this.span, this.hosts / (apart ? rows : 1) - 2);
      for (const [host, from, to] of data.shut)
        this.fill(`${colours.muted}55`, this.x(from), this.y(host),
          this.x(to ?? steps) - this.x(from), this.y(host + 1) - this.y(host));
      for (const bar of this.shown(this.side.runs)) this.paintRun(bar, colours);
    });
    this.paintHosts(colours);
    this.clipped(HEAD + this.hosts, this.height, () => {
      for (const bar of this.shown(this.side.waits)) this.paintWait(bar, colours);
    });
    if (waitLanes[0])
      this.text("pending", LEFT - 8, HEAD + this.hosts + 4 + WAIT_LANE / 2, colours.muted, { align: "right" });
    if (this.index)
      this.clipped(0, HEAD, () => {
        for (const step of data.mismatches) this.fill(colours.bad, this.x(step) - 1, HEAD - 5, 2, 4);
      });
    else if (data.marked !== null && at(data.marked) >= view.left && at(data.marked) <= view.right) {
      const x = this.x(data.marked), align = x > LEFT + this.span - 110 ? "right" : "left";
      this.text("first difference", x, HEAD / 2 - 1, colours.bad, { align, bold: true });
    }
    this.axis(colours);
  }

  paintHosts(colours) {
    const height = this.y(1) - this.y(0), every = Math.ceil(22 / height);
    for (let host = Math.ceil(view.top); host < Math.min(view.bottom, data.hosts.length); host++) {
      const top = this.y(host), overfull = 1 - data.slots[host] / heights[host];
      if (host % every === 0 && top + 6 < HEAD + this.hosts)
        this.text(data.hosts[host], LEFT - 8, top + height / 2, colours.muted, { align: "right", room: LEFT - 10 });
      if (height >= 10 && overfull && data.slots[host])
        for (let x = 0; x < this.span; x += 9)
          this.fill(colours.ink, LEFT + x, top + height * (1 - overfull) - 0.5, 5, 1);
    }
  }

  paintRun(bar, colours) {
    const pen = this.pen, x = this.x(bar.start), width = Math.max(0.7, this.x(bar.end) - x);
    const [label, user] = bar.job;
    bar.colour ??= JOB_COLOURS[[...label].reduce((sum, c) => sum * 7 + c.charCodeAt(0), 0) % JOB_COLOURS.length];
    pen.globalAlpha = !matches(bar.job) ? 0.08 : bar.followed ? 0.45 : 1;
    const least = view.query && matches(bar.job) ? 3 : 0;
    let named = false;
    pen.fillStyle = bar.colour;
    for (const [from, to] of bar.blocks) {
      if (to < view.top || from > view.bottom) continue;
      const y = Math.max(HEAD - 4, this.y(from)), height = Math.min(this.y(to), HEAD + this.hosts + 4) - y;
      const gap = width > 8 && height > 8 ? 1.5 : 0;
      const box = [x + gap, y + gap, Math.max(least, width - 2 * gap), Math.max(least, height - 2 * gap)];
      pen.fillRect(...box);
      if (bar.differs) {
        Object.assign(pen, { strokeStyle: colours.bad, lineWidth: gap ? 2 : 0.7 });
        pen.strokeRect(...box);
      }
      if (!named && width > 14 + 7 * label.length && height > 13) {
        const words = width < 90 ? label : `job ${label} · ${bar.followed ? "as recorded" : user}`;
        named = this.text(words, Math.max(x, LEFT) + 7, y + Math.min(height / 2, 13), "#1c2330", { room: width - 12 });
        pen.fillStyle = bar.colour;
      }
    }
    pen.globalAlpha = 1;
  }

  paintWait(bar, colours) {
    const pen = this.pen, x = this.x(bar.start), y = this.laneTop(bar), width = Math.max(4, this.x(bar.end) - x);
    pen.globalAlpha = matches(bar.job) ? 1 : 0.15;
    Object.assign(pen, { strokeStyle: bar.differs ? colours.bad : colours.muted, lineWidth: bar.differs ? 1.5 : 1 });
    pen.setLineDash([4, 3]);
    pen.strokeRect(x + 1.5, y + 1.5, width - 3, WAIT_LANE - 4);
    const words = width < 90 ? bar.job[0] : `job ${bar.job[0]}${bar.what && ` · ${bar.what}`}`;
    if (width > 26) this.text(words, Math.max(x, LEFT) + 7, y + WAIT_LANE / 2, colours.ink, { room: width - 12 });
  }

  describe(x, y) {
    const row = this.rowAt(y), onHosts = y < HEAD + this.hosts;
    const under = (bar) => onHosts
      ? bar.blocks.some(([from, to]) => from <= row && row < to)
      : this.laneTop(bar) <= y && y < this.laneTop(bar) + WAIT_LANE;
    const bar = this.side[onHosts ? "runs" : "waits"].findLast(
      (each) => this.x(each.start) - 1 <= x && x <= this.x(each.end) + 1 && under(each));
    if (!bar) return [moment(this.stepAt(x)), onHosts && data.hosts[Math.floor(row)]];
    const [label, user, queue, project, tasks, request] = bar.job;
    return [
      `job ${label}${user && `: user ${user}, queue ${queue}, project ${project}`}`,
      tasks && `tasks ${tasks}  ${request}`,
      ...(onHosts ? allocationLines(bar.what) : [`pending: ${bar.what}`]),
      `from ${moment(bar.start)}`,
      bar.end < steps && `until ${moment(bar.end)}`,
      bar.followed && "taken from the recording, after a mismatch",
      bar.differs && "the other side differs",
    ];
  }
}

function allocationLines([shares, shared]) {
  const lines = shares.map(([tasks, held, edges]) => {
    const names = [];
    for (let i = 0; i < Math.min(edges.length, 16); i += 2)
      names.push([...new Set([data.hosts[edges[i]], data.hosts[edges[i + 1] - 1]])].join(".."));
    return `on ${names.join(" ")}${edges.length > 16 ? " …" : ""}: slots=${tasks}${held && `,${held}`}`;
  });
  return [...lines.slice(0, 8), shared && `shared ${shared}`];
}

class Usage extends Panel {
  constructor(gauge, isLast) {
    const bottom = HEAD + 48;
    super(byId("gauges"), bottom + (isLast ? AXIS : 2), `${gauge.name} ${gauge.scope}`);
    Object.assign(this, { gauge, isLast, bottom });
    const levels = [gauge.capacity, ...gauge.used].flatMap((series) => series[1]);
    this.peak = levels.reduce((a, b) => Math.max(a, b), 0) || 1;
    this.floor = levels.reduce((a, b) => Math.min(a, b), 0);
  }

  y(level) {
    return this.bottom - 1 - ((level - this.floor) / (this.peak - this.floor)) * (this.bottom - HEAD - 4);
  }

  known(index, step) {
    return this.gauge.always || !levelAt(sides[index].unknown, step);
  }

  // A line of steps, with a gap wherever `levelOf` gives null.
  line(changes, levelOf, strokeStyle, lineWidth, dash = [], wash = "") {
    const pen = this.pen, all = [...new Set([0, ...changes])].sort((a, b) => a - b);
    const path = new Path2D();
    let joined = false;
    all.forEach((step, i) => {
      const from = this.x(step), to = this.x(all[i + 1] ?? steps), level = levelOf(step);
      if (level === null || to < LEFT || from > LEFT + this.span) return void (joined = false);
      const y = this.y(level);
      if (wash) this.fill(wash, Math.round(from), y, Math.round(to) - Math.round(from), this.y(0) - y);
      path[joined ? "lineTo" : "moveTo"](from, y);
      path.lineTo(to, y);
      joined = true;
    });
    Object.assign(pen, { strokeStyle, lineWidth, lineJoin: "bevel" });
    pen.setLineDash(dash);
    pen.stroke(path);
  }

  paint(colours) {
    const { name, scope, differs, capacity, used } = this.gauge;
    const width = this.text(name, LEFT, HEAD / 2 + 2, differs ? colours.bad : colours.ink, { bold: true });
    this.text(scope + (differs ? "  (differs)" : ""), LEFT + width + 8, HEAD / 2 + 2, colours.muted);
    for (const level of [0, this.peak])
      this.text(number(level), LEFT - 8, this.y(level) - (level ? -2 : 4), colours.muted, { align: "right", room: LEFT - 10 });
    this.fill(colours.lane, LEFT, HEAD, this.span, this.bottom - HEAD);
    this.clipped(HEAD, this.bottom - HEAD + 1, () => {
      this.line(capacity[0], (step) => levelAt(capacity, step) ?? null, colours.ink, 1, [5, 4]);
      // Where the sides agree, or only one knows, a single line stands for both.
      const knowing = [0, 1].filter((index) => this.gauge.always || sides[index].unknown[1].join() !== "1");
      (differs ? knowing : knowing.slice(0, 1)).forEach((index, order) => {
        const colour = !differs ? colours.both : index ? colours.second : colours.first;
        const levelOf = (step) => (this.known(index, step) ? levelAt(used[index], step) ?? 0 : null);
        const changes = [...used[index][0], ...sides[index].unknown[0]];
        const thick = differs && !order && steps < 500;
        this.line(changes, levelOf, colour, thick ? 4.5 : steps < 500 ? 2 : 1.3, [], !order && `${colour}26`);
      });
    });
    if (this.isLast) this.axis(colours);
  }

  describe(x) {
    const step = this.stepAt(x), cap = levelAt(this.gauge.capacity, step) ?? null;
    const used = this.gauge.used.map((series, index) =>
      `${sides[index].name}: ${this.known(index, step) ? number(levelAt(series, step) ?? 0) : "unavailable"}`);
    return [moment(step), ...used, cap !== null && `capacity: ${number(cap)}`];
  }
}

// Interaction

function place(element, left, top, size = {}) {
  element.hidden = false;
  for (const [name, pixels] of Object.entries({ left, top, ...size })) element.style[name] = `${pixels}px`;
}

function listen(panel) {
  const canvas = panel.canvas, tip = byId("tip"), brush = byId("brush");
  let down = null;
  canvas.onpointerdown = (event) => {
    down = [event.offsetX, event.offsetY];
    canvas.setPointerCapture(event.pointerId);
  };
  // A drag that is nearly level keeps all of the hosts in view.
  const dragged = ({ offsetX: x, offsetY: y }) => {
    const picksHosts = panel.rowAt && Math.abs(y - down[1]) > 20;
    const [top, bottom] = picksHosts ? [y, down[1]].sort((a, b) => a - b) : [HEAD, panel.bottom];
    return { left: Math.min(x, down[0]), right: Math.max(x, down[0]), top, bottom, picksHosts };
  };
  canvas.onpointermove = (event) => {
    tip.hidden = true;
    if (down) {
      const { left, right, top, bottom } = dragged(event), box = canvas.getBoundingClientRect();
      place(brush, box.left + left, box.top + top, { width: right - left, height: bottom - top });
    } else if (event.offsetX >= LEFT && event.offsetY >= HEAD && event.offsetY < panel.bottom) {
      tip.textContent = panel.describe(event.offsetX, event.offsetY).filter(Boolean).join("\n");
      place(tip, 0, 0);
      place(tip, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20),
        Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4));
    }
  };
  canvas.onpointerup = (event) => {
    const area = down && dragged(event);
    canvas.onpointercancel();
    if (!area || area.right - area.left < 6) return;
    const left = Math.max(at(0), panel.valueAt(area.left));
    const zoomed = { left, right: Math.max(left + 1, Math.min(at(steps), panel.valueAt(area.right))) };
    if (area.picksHosts) {
      zoomed.top = Math.min(hostCount - 1, Math.max(0, Math.floor(panel.rowAt(area.top))));
      zoomed.bottom = Math.max(zoomed.top + 1, Math.min(hostCount, Math.ceil(panel.rowAt(area.bottom))));
    }
    show(zoomed);
  };
  canvas.onpointercancel = canvas.onpointerleave = () => {
    down = null;
    tip.hidden = brush.hidden = true;
  };
  canvas.ondblclick = showAll;
}

function show(changes = {}) {
  Object.assign(view, changes);
  const style = getComputedStyle(document.body), colours = {};
  for (const name of ["card", "ink", "muted", "lane", "bad", "first", "second", "both"])
    colours[name] = style.getPropertyValue(`--${name}`).trim();
  for (const panel of panels) panel.draw(colours);
}

function showAll() {
  show({ left: at(0), right: at(steps), top: 0, bottom: hostCount });
}

// The rounds around the first difference, on the hosts of the jobs that began to differ there.
function showDifference() {
  const left = at(Math.max(0, data.marked - 12)), right = at(Math.min(steps, data.marked + 12));
  const rows = sides.flatMap((side) => side.runs)
    .filter((bar) => bar.differs && bar.start === data.marked).flatMap((bar) => bar.blocks.flat());
  const top = rows.length ? rows.reduce((a, b) => Math.min(a, b)) - 4 : 0;
  const bottom = rows.length ? rows.reduce((a, b) => Math.max(a, b)) + 4 : hostCount;
  show({ left, right: Math.max(right, left + 1),
    top: Math.max(0, Math.floor(top)), bottom: Math.min(hostCount, Math.ceil(bottom)) });
}

const neverPending = (gauge) => !gauge.used.some((series) => series[1].some(Boolean));
const gauges = data.gauges.filter((gauge) => !gauge.always || !(waitLanes[0] || neverPending(gauge)));
const panels = [
  ...sides.map((side, index) => new Timeline(side, index)),
  ...gauges.map((gauge, index) => new Usage(gauge, index === gauges.length - 1)),
];
byId("axis").value = view.byTime ? "time" : "round";
byId("axis").onchange = (event) => {
  view.byTime = event.target.value === "time";
  showAll();
};
byId("find").oninput = (event) => show({ query: event.target.value.trim() });
byId("reset").onclick = showAll;
byId("focus")?.addEventListener("click", showDifference);
addEventListener("resize", () => show());
matchMedia("(prefers-color-scheme: dark)").onchange = () => show();
showAll();
