// What the pointer, the keyboard and the buttons do.

const panels = [];

function show(changes = {}) {
  Object.assign(view, changes);
  view.left = at(view.from);
  view.right = Math.max(at(view.to), view.left + 1);
  const { pen, canvas } = panels[0], style = getComputedStyle(document.body), colours = {};
  pen.font = FONT;
  const longest = data.hosts.reduce((a, b) => (b.length > a.length ? b : a), "");
  const labels = [longest, "pending", ...panels.map((panel) => number(panel.ceiling ?? 0))];
  view.margin = Math.ceil(Math.min(most(labels.map((text) => pen.measureText(text).width), 0) + 10, 220, canvas.clientWidth * 0.42));
  for (const name of ["ink", "muted", "lane", "bad", "wait", "side0", "side1", "both"])
    colours[name] = style.getPropertyValue(`--${name}`).trim();
  byId("moment").textContent = view.cursor === null ? "" : `values in ${moment(view.cursor)}`;
  for (const panel of panels) panel.draw(colours);
}

const showAll = () => show({ from: 0, to: steps, top: 0, bottom: hostCount });

// So many steps around a middle one.
function around(middle, count) {
  const width = clamp(count, 1, steps), from = clamp(middle - width / 2, 0, steps - width);
  return { from, to: from + width };
}

// The hosts of these bars, if all of the hosts are too many to make them out.
function hostsOf(bars) {
  const rows = bars.filter((bar) => bar.isRun).flatMap((bar) => bar.blocks.flat());
  if (hostCount <= 30 || !rows.length) return { top: 0, bottom: hostCount };
  const top = Math.floor(-most(rows.map((row) => -row), -Infinity)), bottom = Math.ceil(most(rows, 0));
  return { top: Math.max(0, top - 6), bottom: Math.min(hostCount, bottom + 6) };
}

function zoom(factor) {
  const inView = view.cursor !== null && view.cursor >= view.from && view.cursor < view.to;
  const hosts = factor > 1 ? { top: 0, bottom: hostCount } : {};
  show({ ...around(inView ? view.cursor + 0.5 : (view.from + view.to) / 2, (view.to - view.from) * factor), ...hosts });
}

function showDifference() {
  const begun = sides.flatMap((side) => side.runs).filter((bar) => bar.differs && bar.start === data.marked);
  const job = suspect(), bars = begun.length || !job ? begun : job.bars.flat();
  pick(job ?? view.job, { ...around(data.marked, 24), ...hostsOf(bars), cursor: data.marked });
}

function moveCursor(step) {
  const cursor = clamp(step, 0, steps - 1), inView = cursor >= view.from && cursor < view.to;
  show({ cursor, ...(inView ? {} : around(cursor, view.to - view.from)) });
}

function pick(job, changes = {}) {
  tell(job);
  show({ job, ...changes });
}

function jumpTo(job) {
  const bars = job.bars.flat(), from = -most(bars.map((bar) => -bar.start), -steps), to = most(bars.map((bar) => bar.end), 0);
  const margin = Math.max((at(to) - at(from)) / 2, view.byTime ? 5 : 8);
  pick(job, { from: stepOf(at(from) - margin), to: stepOf(at(to) + margin), ...hostsOf(bars) });
}

// The next job, from the top down, of those that run or wait in the cursor's round.
function pickNeighbour(side, direction) {
  const cursor = view.cursor ?? Math.min(steps - 1, Math.ceil(view.from));
  const there = (bars) => bars.filter((bar) => bar.start <= cursor && cursor < bar.end && bar.blocks.length)
    .sort((a, b) => a.blocks[0][0] - b.blocks[0][0]).map((bar) => bar.job);
  const order = [...there(side.runs), ...there(side.waits)], now = order.indexOf(view.job);
  pick(order.at(now < 0 ? Math.min(0, direction) : (now + direction) % order.length) ?? view.job, { cursor });
}

function find(direction) {
  const text = byId("find").value.trim();
  if (!direction) view.matches = text ? new Set(search(text)) : null;
  const found = [...(view.matches ?? [])], now = found.indexOf(view.job);
  const place = direction && now >= 0 ? (now + direction + found.length) % found.length : 0;
  const count = found.length > 1 ? `${number(place + 1)} of ${number(found.length)} matches` : "1 match";
  byId("found").textContent = !text ? "" : found.length ? count : "no match";
  byId("next").disabled = byId("previous").disabled = found.length < 2;
  if (found.length) jumpTo(found[place]);
  else pick(text ? null : view.job, { matches: null });
}

function place(target, left, top, size = {}) {
  target.hidden = false;
  for (const [name, pixels] of Object.entries({ left, top, ...size })) target.style[name] = `${pixels}px`;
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
    const [top, bottom] = picksHosts ? [y, down[1]].sort((a, b) => a - b) : [panel.top, panel.bottom];
    return { left: Math.min(x, down[0]), right: Math.max(x, down[0]), top, bottom, picksHosts };
  };
  canvas.onpointermove = (event) => {
    tip.hidden = true;
    if (down) {
      const { left, right, top, bottom } = dragged(event), box = canvas.getBoundingClientRect();
      place(brush, box.left + left, box.top + top, { width: right - left, height: bottom - top });
    } else if (event.offsetX >= view.margin && event.offsetY >= panel.top && event.offsetY < panel.bottom) {
      tip.textContent = panel.describe(event.offsetX, event.offsetY).filter(Boolean).join("\n");
      place(tip, 0, 0);
      place(tip, Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)),
        Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4));
    }
  };
  canvas.onpointerup = (event) => {
    const area = down && dragged(event);
    canvas.onpointercancel();
    if (!area) return;
    if (area.right - area.left < 6) {
      const bar = panel.barAt?.(event.offsetX, event.offsetY);
      return pick(bar?.job ?? view.job, { cursor: panel.roundAt(event.offsetX) });
    }
    const zoomed = { from: panel.stepAt(area.left), to: panel.stepAt(area.right) };
    if (area.picksHosts) {
      zoomed.top = clamp(Math.floor(panel.rowAt(area.top)), 0, hostCount - 1);
      zoomed.bottom = clamp(Math.ceil(panel.rowAt(area.bottom)), zoomed.top + 1, hostCount);
    }
    if (zoomed.to > zoomed.from) show(zoomed);
  };
  canvas.onpointercancel = canvas.onpointerleave = () => {
    down = null;
    tip.hidden = brush.hidden = true;
  };
  canvas.ondblclick = showAll;
  canvas.onkeydown = (event) => {
    const stride = event.shiftKey ? Math.ceil((view.to - view.from) / 10) : 1;
    const move = (by) => moveCursor(view.cursor === null ? Math.ceil(view.from) : view.cursor + by);
    const action = {
      ArrowLeft: () => move(-stride), ArrowRight: () => move(stride),
      Home: () => moveCursor(0), End: () => moveCursor(steps),
      ArrowUp: () => pickNeighbour(panel.side, -1), ArrowDown: () => pickNeighbour(panel.side, 1),
      "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), 0: showAll,
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  };
}

// Each mark that this page can have.
function writeLegends(charts) {
  const bars = sides.flatMap((side) => [side.runs, side.waits].flat());
  const write = (id, keys) => {
    for (const [shown, key, text] of keys) if (shown) element(byId(id), "span", text, `key-${key}`);
  };
  write("legend", [
    [true, "run", "running, as tall as its slots"],
    [waitLanes[0], "wait", "pending, with its reason"],
    [waitLanes[0] > MOST_LANES || (waitLanes[0] && steps > 20), "queue", "pending, too small to label"],
    [jobs.length, "picked", "the picked job"],
    [bars.some((bar) => bar.differs), "only", "red: not so on the other side"],
    [bars.some((bar) => bar.followed), "followed", "taken from the recording after a mismatch"],
    [data.outOfService.length, "out", "host closed or absent"],
    [data.slots.some((slots, host) => slots && slots < heights[host]), "maximum", "an overfull host's capacity"],
    [data.marked !== null, "first", "first difference"],
    [data.mismatches.length, "mismatch", "round with a mismatch"],
    [true, "cursor", "the picked round"],
  ]);
  write("usage-legend", [
    ...data.names.map((name, side) => [charts.some((chart) => chart.differs), `side${side}`, name]),
    [charts.some((chart) => !chart.differs), "both", "in use"],
    [charts.some((chart) => chart.maximum !== null), "maximum", "capacity or limit"],
    [charts.some((chart) => chart.lines.some((line) => line[1].includes(null))), "gap", "no line: unavailable or absent"],
  ]);
}

function offerLongestWaits() {
  const waited = jobs.filter((job) => job.bars[0].some((bar) => !bar.isRun && bar.end > bar.start));
  const waits = waited.map((job) => [waitOf(job), job]).sort((a, b) => b[0] - a[0]);
  if (waits.length > 1) {
    element(byId("longest"), "span", `${counted(waits.length, "job")} waited. The longest:`, "hint");
    for (const [seconds, job] of waits.slice(0, 5))
      element(byId("longest"), "button", `${job.label} · ${duration(seconds)}`).onclick = () => jumpTo(job);
  }
  return waits[0]?.[1];
}

function start() {
  const plots = data.plots.filter((plot) =>
    !plot.alwaysKnown || plot.differsAt !== null || waitLanes[0] > MOST_LANES || data.plots.length === 1);
  panels.push(...sides.map((side, index) => new Timeline(side, index)));
  const charts = plots.map((plot, index) => new Usage(plot, index === plots.length - 1));
  panels.push(...charts);
  panels.forEach(listen);
  writeLegends(charts);
  byId("axis").value = view.byTime ? "time" : "round";
  byId("axis").onchange = (event) => show({ byTime: event.target.value === "time" });
  byId("find").oninput = () => find(0);
  byId("find").onkeydown = (event) => event.key !== "Enter" || find(event.shiftKey ? -1 : 1);
  byId("next").disabled = byId("previous").disabled = true;
  const clicks = {
    next: () => find(1), previous: () => find(-1), in: () => zoom(0.5), out: () => zoom(2),
    reset: showAll, focus: showDifference,
  };
  for (const [id, action] of Object.entries(clicks)) byId(id)?.addEventListener("click", action);
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === byId("find")) return;
    event.preventDefault();
    byId("find").focus();
    byId("find").select();
  });
  addEventListener("resize", () => show());
  matchMedia("(prefers-color-scheme: dark)").onchange = () => show();
  const longest = offerLongestWaits();
  view.job = suspect() ?? longest ?? jobs[0];
  // In a long run, a difference is one thin line, and nearly everything after it differs too.
  if (data.marked !== null && steps > 200) showDifference();
  else pick(view.job);
}

for (const button of document.querySelectorAll(".copy"))
  button.onclick = () => {
    const command = button.previousElementSibling;
    // A page served over plain HTTP, as a CI artifact may be, has no navigator.clipboard.
    getSelection().selectAllChildren(command);
    button.textContent = document.execCommand("copy") ? "Copied" : "Ctrl-C";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
if (steps) start();
