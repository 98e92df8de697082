// The view, and the canvases that draw it: a timeline for each side, and a chart for each plot.

const RIGHT = 8, AXIS = 22, WAIT_LANE = 22, MOST_LANES = 8, FONT = "11px system-ui, sans-serif";
const JOB_COLOURS = [
  "#8db4f2", "#7fd0b8", "#f2c879", "#b9a5ec", "#9fd18a", "#7ec8e3",
  "#e6b391", "#d7a6d8", "#c7cf7c", "#a3b2cc", "#6fbfc4",
];

const hostCount = Math.max(1, data.hosts.length);
const lastTime = data.times[steps - 1];
const endTime = lastTime + Math.max(1, (lastTime - data.times[0]) / 50);

// `from` and `to` are steps with fractions, so that the zoom is the same on either axis.
const view = {
  byTime: steps > 60 && lastTime > data.times[0], from: 0, to: steps, top: 0, bottom: hostCount,
  cursor: data.marked, job: null, matches: null,
};

// A step's place on the axis, and the reverse.
function at(step) {
  if (!view.byTime) return Math.max(0, step);
  const whole = Math.max(0, Math.floor(step)), time = data.times[whole] ?? endTime;
  return step > whole ? time + (step - whole) * ((data.times[whole + 1] ?? endTime) - time) : time;
}

function stepOf(value) {
  const whole = clamp(lastAtMost(steps, at, value), 0, steps - 1);
  return whole + clamp((value - at(whole)) / (at(whole + 1) - at(whole)), 0, 1);
}

const moment = (step) => `round ${data.first + step}, time ${data.times[step]}`;

function element(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

class Panel {
  constructor(parent, top, bottom, hasAxis, label) {
    Object.assign(this, { top, bottom, hasAxis, height: bottom + (hasAxis ? AXIS : 3) });
    this.canvas = element(parent, "canvas");
    this.canvas.style.height = `${this.height}px`;
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute("aria-label", label);
    this.pen = this.canvas.getContext("2d");
  }

  x(step) {
    const x = view.margin + ((at(step) - view.left) / (view.right - view.left)) * this.span;
    return clamp(x, view.margin - 4, view.margin + this.span + 4);
  }

  stepAt(x) {
    return stepOf(view.left + ((x - view.margin) / this.span) * (view.right - view.left));
  }

  roundAt(x) {
    return Math.min(steps - 1, Math.floor(this.stepAt(x)));
  }

  fill(colour, ...box) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(...box);
  }

  outline(strokeStyle, lineWidth, box, dash = []) {
    Object.assign(this.pen, { strokeStyle, lineWidth }).setLineDash(dash);
    this.pen.strokeRect(...box);
  }

  // What is too long loses its end or, for a name whose number comes last, its middle.
  text(words, x, y, colour, { align = "left", bold = false, room = Infinity, keepEnd = false } = {}) {
    const pen = this.pen;
    pen.font = `${bold ? 600 : 400} ${FONT}`;
    const width = pen.measureText(words).width;
    if (width > room) {
      const kept = Math.max(1, Math.floor((words.length * room) / width) - 2);
      const tail = keepEnd ? Math.ceil(kept * 0.6) : 0;
      words = `${words.slice(0, kept - tail)}…${words.slice(words.length - tail)}`;
    }
    Object.assign(pen, { fillStyle: colour, textAlign: align, textBaseline: "middle" });
    pen.fillText(words, x, y);
  }

  label(words, y, colour) {
    this.text(words, view.margin - 6, y, colour, { align: "right", room: view.margin - 6, keepEnd: true });
  }

  clipped(top, height, paint) {
    this.pen.save();
    this.pen.beginPath();
    this.pen.rect(view.margin, top, this.span, height);
    this.pen.clip();
    paint();
    this.pen.restore();
  }

  draw(colours) {
    const width = this.canvas.clientWidth, scale = devicePixelRatio;
    Object.assign(this.canvas, { width: width * scale, height: this.height * scale });
    this.pen.scale(scale, scale);
    this.span = width - view.margin - RIGHT;
    this.paint(colours);
    this.clipped(this.top - 4, this.bottom - this.top + 4, () => {
      if (view.cursor !== null) this.fill(colours.ink, this.x(view.cursor), 0, 1, this.bottom);
      if (data.marked !== null) this.fill(colours.bad, Math.max(this.x(data.marked) - 1, data.marked < view.from ? 0 : view.margin), 0, 2, this.bottom);
    });
    if (this.hasAxis) this.axis(colours);
  }

  axis(colours) {
    const rough = Math.max(1, ((view.right - view.left) * 100) / this.span);
    const power = 10 ** Math.floor(Math.log10(rough));
    const gap = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    const offset = view.byTime ? 0 : data.first, y = this.bottom + 11;
    const first = Math.ceil((view.left + offset) / gap) * gap;
    for (let tick = first, left = 99; tick - offset < view.right && left--; tick += gap) {
      const x = view.margin + ((tick - offset - view.left) / (view.right - view.left)) * this.span;
      this.fill(colours.muted, x, this.bottom, 1, 4);
      if (x < view.margin + this.span - 7 * number(tick).length) this.text(number(tick), x + 4, y, colours.muted);
    }
    this.label(view.byTime ? "time (s)" : "round", y, colours.muted);
  }
}

class Timeline extends Panel {
  constructor(side, index) {
    const top = 22, hosts = Math.min(340, hostCount * clamp(most(heights, 1) * 20, 30, 64));
    const queue = waitLanes[0] > MOST_LANES ? 120 : waitLanes[0] * WAIT_LANE;
    const label = `Jobs on hosts: ${side.name}. Arrow keys pick a round and a job.`;
    super(byId("timelines"), top, top + hosts + (queue && queue + 4), true, label);
    Object.assign(this, { side, index, hosts, queue });
    this.canvas.tabIndex = 0;
  }

  y(row) {
    return this.top + ((row - view.top) / (view.bottom - view.top)) * this.hosts;
  }

  rowAt(y) {
    return view.top + ((y - this.top) / this.hosts) * (view.bottom - view.top);
  }

  shown(bars) {
    return bars.filter((bar) => at(bar.end) >= view.left && at(bar.start) <= view.right);
  }

  // The rectangles of a bar that are in view, each at least `least` pixels a side.
  boxes(bar, least = 0.7) {
    const x = this.x(bar.start), width = Math.max(least, this.x(bar.end) - x), boxes = [];
    for (const [from, to] of bar.blocks) {
      if (!bar.isRun)
        boxes.push([x, this.bottom - this.queue + this.lanes.get(from) * this.lane, width, Math.max(least, this.lane)]);
      else if (to > view.top && from < view.bottom) {
        const y = this.y(Math.max(from, view.top));
        boxes.push([x, y, width, Math.max(least, this.y(Math.min(to, view.bottom)) - y)]);
      }
    }
    return boxes;
  }

  paint(colours) {
    const { top, hosts, side, span } = this, left = view.margin;
    // Only the lanes that have a wait in view take room, so zooming in brings out their reasons.
    const waits = this.shown(side.waits), lanes = new Set(waits.flatMap((bar) => bar.blocks[0]?.[0] ?? []));
    this.lanes = new Map([...lanes].sort((a, b) => a - b).map((lane, place) => [lane, place]));
    this.lane = Math.min(WAIT_LANE, this.queue / (lanes.size || 1));
    const title = data.names.includes(side.name) ? side.name : `${side.name}, alike`;
    this.text(title, 0, top / 2 - 2, sides.length > 1 ? colours[`side${this.index}`] : colours.ink, { bold: true });
    const titleEnd = this.pen.measureText(title).width;
    this.clipped(top - 2, this.bottom - top + 4, () => {
      const rows = view.bottom - view.top, apart = hosts / rows >= 10;
      for (let row = view.top; row < view.bottom; row += apart ? 1 : rows)
        this.fill(colours.lane, left, this.y(row) + 1, span, hosts / (apart ? rows : 1) - 2);
      for (const [host, from, to] of data.outOfService)
        if (host >= view.top && host < view.bottom)
          this.fill(`${colours.muted}55`, this.x(from), this.y(host), this.x(to ?? steps) - this.x(from), hosts / rows);
      for (const bar of this.shown(side.runs)) this.paintRun(bar, colours);
      for (const bar of waits) this.paintWait(bar, colours);
      this.pen.globalAlpha = 1;
      for (const bar of this.shown(view.job?.bars[this.index] ?? []))
        for (const box of this.boxes(bar, 4)) this.outline(colours.ink, 1.5, box);
    });
    this.paintHosts(colours);
    if (this.queue) this.label("pending", this.bottom - this.queue + WAIT_LANE / 2, colours.muted);
    if (this.index === sides.length - 1)
      this.clipped(0, top, () => {
        for (const x of new Set(data.mismatches.map((step) => Math.round(this.x(step)))))
          this.fill(colours.bad, x - 1, top - 5, 2, 4);
      });
    if (!this.index && data.marked !== null && data.marked >= view.from && data.marked <= view.to) {
      const x = clamp(this.x(data.marked), titleEnd + 12, left + span - 100);
      this.text("first difference", x, top / 2 - 2, colours.bad, { bold: true });
    }
  }

  paintHosts(colours) {
    const height = this.y(1) - this.y(0), every = Math.ceil(18 / height);
    for (let host = view.top; host < Math.min(view.bottom, data.hosts.length); host++) {
      const top = this.y(host), overfull = 1 - data.slots[host] / heights[host];
      if ((host - view.top) % every === 0 && top + 6 < this.top + this.hosts)
        this.label(data.hosts[host], top + height / 2, colours.muted);
      if (height >= 10 && overfull && data.slots[host])
        for (let x = 0; x < this.span; x += 9)
          this.fill(colours.ink, view.margin + x, top + height * (1 - overfull) - 0.5, 5, 1);
    }
  }

  paintRun(bar, colours) {
    const { job } = bar, found = view.matches?.has(job), faded = view.matches && !found;
    job.colour ??= JOB_COLOURS[[...job.label].reduce((sum, c) => sum * 7 + c.charCodeAt(0), 0) % JOB_COLOURS.length];
    let named = false;
    for (const [x, y, width, height] of this.boxes(bar, found ? 3 : 0.7)) {
      const gap = width > 8 && height > 8 ? 1.5 : 0, box = [x + gap, y + gap, width - 2 * gap, height - 2 * gap];
      this.pen.globalAlpha = faded ? 0.22 : bar.followed ? 0.25 : 1;
      // Too thin for an outline, which also costs far more than a fill.
      const thin = width < 3 || height < 2;
      this.fill(thin && bar.differs ? colours.bad : job.colour, ...box);
      if (thin) continue;
      this.pen.globalAlpha = faded ? 0.4 : 1;
      if (bar.differs || bar.followed) this.outline(bar.differs ? colours.bad : job.colour, gap ? 2 : 0.7, box);
      if (!named && width > 14 + 7 * job.label.length && height > 13) {
        const words = width < 90 ? job.label : `job ${job.label} · ${data.classes[bar.jobClass]?.[0] ?? "unknown"}`;
        const ink = faded ? colours.muted : bar.followed ? colours.ink : "#1c2330";
        this.pen.globalAlpha = 1;
        this.text(words, Math.max(x, view.margin) + 7, y + Math.min(height / 2, 13), ink, { room: width - 12 });
        named = true;
      }
    }
  }

  paintWait(bar, colours) {
    const found = view.matches?.has(bar.job), [box] = this.boxes(bar, found ? 3 : 0.7);
    if (!box) return;
    this.pen.globalAlpha = view.matches && !found ? 0.35 : 1;
    const [, y, width, height] = box;
    if (this.lane < 15 || width < 6) {
      const gap = height > 4 ? height / 5 : 0;
      return this.fill(bar.differs ? colours.bad : colours.wait, box[0], y + gap, width, height - 2 * gap);
    }
    const parts = reasonsOf(bar);
    for (const { start, end, text } of width / parts.length > 20 ? parts : [{ ...bar, text: "several reasons" }]) {
      const x = this.x(start), room = this.x(end) - x, label = bar.job.label;
      const [colour, thickness] = bar.differs ? [colours.bad, 1.5] : [colours.muted, 1];
      this.outline(colour, thickness, [x + 1.5, y + 2, Math.max(1, room - 3), height - 4], [4, 3]);
      const words = room < 90 ? label : `job ${label}${text && ` · ${text}`}`;
      if (room > 14 + 7 * label.length)
        this.text(words, Math.max(x, view.margin) + 7, y + height / 2, colours.ink, { room: room - 12 });
    }
  }

  // The picked job and those found are drawn larger than they are, so they come first.
  barAt(x, y) {
    const near = (reach) => (bar) => this.boxes(bar, reach ? 4 : 1).some(([left, top, width, height]) =>
      left - reach <= x && x <= left + width + reach && top <= y && y <= top + height);
    const bars = this.shown(y < this.top + this.hosts ? this.side.runs : this.side.waits);
    return bars.filter((bar) => bar.job === view.job).findLast(near(2))
      ?? bars.filter((bar) => view.matches?.has(bar.job)).findLast(near(2)) ?? bars.findLast(near(0));
  }

  describe(x, y) {
    const bar = this.barAt(x, y), step = this.roundAt(x);
    const place = [moment(step), y < this.top + this.hosts && data.hosts[Math.floor(this.rowAt(y))]];
    if (!bar) return place;
    const part = bar.isRun || reasonsOf(bar).findLast((each, index) => !index || each.start <= step);
    return [
      `job ${bar.job.label}`, ...jobLines(bar.job, data.classes[bar.jobClass]), barTitle(bar), spanText(bar),
      (bar.isRun ? hostsText(bar) : part.text || NO_REASON).replace(/(.{300}).+/, "$1…"),
      bar.differs && "the other side differs",
    ];
  }
}

class Usage extends Panel {
  constructor(plot, isLast) {
    const readout = element(byId("plots"), "p", "", "readout");
    super(byId("plots"), 4, 58, isLast, `${plot.name} ${plot.scope}`);
    const differs = plot.differsAt !== null;
    element(readout, "b", plot.name, differs ? "differs" : "");
    element(readout, "span", plot.scope + (differs ? " (differs)" : ""), "muted");
    // Where the sides agree, or only one knows, a single line stands for both.
    const knowing = [0, 1].filter((side) => plot.alwaysKnown || data.unavailable[side][1].includes(0));
    Object.assign(this, { plot, differs, drawn: differs ? knowing : knowing.slice(0, 1) });
    this.lines = this.drawn.map((side) => {
      const changes = [0, ...this.series(side)[0], ...data.unavailable[side][0]];
      const when = [...new Set(changes)].sort((a, b) => a - b);
      return [when, when.map((step) => (this.known(side, step) ? this.level(side, step) ?? (differs ? null : 0) : null))];
    });
    const levels = this.lines.flatMap((line) => line[1]);
    this.maximum = plot.maximum[1].length ? most(plot.maximum[1], 0) : null;
    this.peak = most(levels, 0);
    this.ceiling = Math.max(this.peak, this.maximum) || 1;
    this.floor = -most(levels.map((level) => -level), 0);
    this.values = element(readout, "span");
  }

  series(side) {
    return this.plot.used[side] ?? this.plot.used[0];
  }

  level(side, step) {
    return levelAt(this.series(side), step);
  }

  known(side, step) {
    return this.plot.alwaysKnown || !levelAt(data.unavailable[side], step);
  }

  y(level) {
    return this.bottom - 2 - ((level - this.floor) / (this.ceiling - this.floor)) * (this.bottom - this.top - 8);
  }

  // A line of steps, with a gap at null. What falls within one pixel becomes one stroke.
  line([when, levels], strokeStyle, lineWidth, { dash = [], wash = false } = {}) {
    const pen = this.pen, path = new Path2D(), area = new Path2D(), count = when.length;
    let joined = false;
    for (let i = Math.max(0, lastAtMost(count, (k) => when[k], view.from)); i < count && when[i] <= view.to; i++) {
      const from = Math.round(this.x(when[i]));
      let low = Infinity, high = -Infinity;
      for (; ; i++) {
        if (levels[i] !== null) [low, high] = [Math.min(low, levels[i]), Math.max(high, levels[i])];
        if (i + 1 === count || when[i + 1] > view.to || Math.round(this.x(when[i + 1])) > from) break;
      }
      const to = Math.round(this.x(when[i + 1] ?? steps));
      if (high >= low) {
        path[joined ? "lineTo" : "moveTo"](from, this.y(low));
        path.lineTo(from, this.y(high));
      }
      if (!(joined = levels[i] !== null)) continue;
      const y = this.y(levels[i]);
      path.lineTo(from, y);
      path.lineTo(to, y);
      area.rect(from, y, to - from, this.y(0) - y);
    }
    Object.assign(pen, { strokeStyle, lineWidth, lineJoin: "bevel", fillStyle: `${strokeStyle}26` });
    if (wash) pen.fill(area);
    pen.setLineDash(dash);
    pen.stroke(path);
  }

  paint(colours) {
    // The maximum's number comes first, and the others where there is room for them.
    const taken = [];
    for (const level of [this.maximum, this.ceiling, 0]) {
      if (level === null || taken.some((y) => Math.abs(y - this.y(level)) < 11)) continue;
      taken.push(this.y(level));
      this.label(number(level), Math.min(this.y(level), this.bottom - 4), level === this.maximum ? colours.ink : colours.muted);
    }
    this.fill(colours.lane, view.margin, this.top, this.span, this.bottom - this.top);
    this.clipped(this.top, this.bottom - this.top + 1, () => {
      const sparse = view.to - view.from < 500;
      this.drawn.forEach((side, order) => {
        const width = !sparse ? 1.2 : this.differs && !order ? 5 : 2;
        this.line(this.lines[order], colours[this.differs ? `side${side}` : "both"], width, { wash: !order });
      });
      this.line(this.plot.maximum, colours.ink, 1, { dash: [5, 4] });
    });
    const overall = [`peak ${number(this.peak)}`, this.maximum !== null && `${this.plot.bound} ${number(this.maximum)}`];
    const texts = view.cursor === null ? overall : this.reading(view.cursor);
    this.values.textContent = texts.filter(Boolean).join(" · ");
  }

  reading(step) {
    const maximum = levelAt(this.plot.maximum, step);
    const used = this.drawn.map((side) => {
      const level = this.level(side, step), name = this.differs ? data.names[side] : "";
      if (!this.known(side, step)) return `${name} unavailable`;
      return level === null && this.differs ? `${name} has no such instance` : `${name} ${number(level ?? 0)}`;
    });
    return [...used.map((text) => text.trim()), maximum !== null && `${this.plot.bound} ${number(maximum)}`];
  }

  describe(x) {
    return [moment(this.roundAt(x)), ...this.reading(this.roundAt(x))];
  }
}
