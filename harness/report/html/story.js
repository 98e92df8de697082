// A job's history in words, and the search for jobs.

const NO_REASON = "no reason was given", MOST_REASONS = 5;

function duration(seconds) {
  const [days, hours, minutes] = [86400, 3600, 60].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days} d ${hours % 24} h`;
  if (hours) return `${hours} h ${minutes % 60} min`;
  return minutes ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

const secondsOf = ({ start, end }) => timeAt(end) - timeAt(start);
const waitOf = (job) => job.bars[0].reduce((sum, bar) => sum + (bar.isRun ? 0 : secondsOf(bar)), 0);
const hostsText = (bar) => data.outcomes[bar.outcome][0] || "on hosts that were not recorded";

function spanText({ start, end }) {
  const [from, to] = [start, end].map((step) => data.first + clamp(step, 0, steps - 1));
  if (start < 0) return `from before round ${from}${end < steps ? ` to round ${to} (time ${timeAt(end)})` : ""}`;
  if (end >= steps) return `from round ${from} (time ${timeAt(start)})`;
  return `rounds ${from} to ${to} · time ${timeAt(start)} to ${timeAt(end)}`;
}

function barTitle(bar) {
  const length = `${bar.start < 0 ? "at least " : ""}${duration(secondsOf(bar))}`, goesOn = bar.end >= steps;
  const attempt = `Attempt ${bar.attempt}${bar.followed ? ", as recorded," : ""}`;
  if (goesOn) return `${bar.isRun ? `${attempt} still runs` : "Still pending"} in the last round, after ${length}`;
  return `${bar.isRun ? `${attempt} ran` : "Waited"} ${length}${bar.ending && `, then ${bar.ending}`}`;
}

function jobLines(job, jobClass) {
  if (!jobClass) return ["It was never submitted."];
  const [user, queue, project, tasks, request] = jobClass;
  const owner = `user ${user} · queue ${queue} · project ${project}`;
  return [owner, `${counted(+tasks, "task")}${request && ` · ${request}`}`, job.settings].filter(Boolean);
}

function tellReasons(item, bar) {
  const parts = reasonsOf(bar);
  const tell = (parent, part) => {
    element(parent, "p", part.text || NO_REASON, "mono reason");
    const hosts = part.hostsVary ? `hosts as in round ${data.first + part.since}; they vary` : "";
    const when = parts.length > 1 ? `${duration(secondsOf(part))} from round ${data.first + part.start}` : "";
    if (when || hosts) element(parent, "p", [when, hosts].filter(Boolean).join(" · "), "muted");
  };
  if (parts.length <= MOST_REASONS) return parts.forEach((part) => tell(item, part));
  // A long wait is summed up by its causes, longest first.
  const totals = new Map();
  for (const part of parts) totals.set(part.causes, (totals.get(part.causes) ?? 0) + secondsOf(part));
  for (const [causes, seconds] of [...totals].sort((a, b) => b[1] - a[1]).slice(0, MOST_REASONS)) {
    element(item, "p", causes || NO_REASON, "mono reason");
    element(item, "p", `${duration(seconds)} in all`, "muted");
  }
  const all = element(item, "details");
  element(all, "summary", `all ${number(parts.length)} reasons in order, with their hosts`);
  all.addEventListener("toggle", () => parts.forEach((part) => tell(all, part)), { once: true });
}

function tell(job) {
  const story = byId("story");
  story.replaceChildren();
  if (!job) return;
  element(story, "h3", `Job ${job.label}`);
  for (const line of jobLines(job, classOf(job))) element(story, "p", line, "muted");
  if (job.submit !== null) element(story, "p", `Submitted at time ${job.submit}`);
  const teller = Math.max(0, explaining.indexOf(true));
  job.bars.forEach((bars, side) => {
    if (!job.differs && side !== teller) return;
    if (job.differs || teller) element(story, "h4", data.names[side], `side${side}`);
    const list = element(story, "ol");
    if (!bars.length) element(list, "li", "It is not there.", "only");
    for (const bar of bars) {
      const item = element(list, "li", "", `${bar.isRun ? "attempt" : "wait"} ${bar.differs ? "only" : ""}`);
      element(item, "b", barTitle(bar));
      element(item, "p", spanText(bar), "muted");
      if (bar.isRun) element(item, "p", hostsText(bar), "mono hosts");
      else if (bar.end > bar.start) tellReasons(item, bar);
    }
  });
}

// "452", "job 452", "7[2]", "user bob" or "bob". A name that nothing has whole may be a part of one.
function search(text) {
  const [, kind = "", wanted] = text.toLowerCase().match(/^(?:(job|user|queue|project)[\s:=]+|job(?=\d))?#?(.*)$/);
  const fields = kind ? [["user", "queue", "project"].indexOf(kind)].filter((field) => field >= 0) : [0, 1, 2];
  const byLabel = kind && kind !== "job" ? [] : jobs.filter(({ label }) => label === wanted || label.startsWith(`${wanted}[`));
  const byName = (test) => {
    const fits = data.classes.map((names) => fields.some((field) => test(names[field].toLowerCase())));
    return jobs.filter((job) => job.bars.some((bars) => bars.some((bar) => fits[bar.jobClass])));
  };
  const found = [...new Set([...byLabel, ...byName((name) => name === wanted)])];
  return found.length || /^\d*$/.test(wanted) ? found : byName((name) => name.includes(wanted));
}

// The job that the first difference is about: one that it names, or one that differs or changes then.
function suspect() {
  const named = byId("difference")?.textContent.match(/job (\d+(\[\d+\])?)/)?.[1];
  const inMarked = (bar) => data.marked !== null && bar.differs && bar.start <= data.marked && data.marked <= bar.end;
  const changes = (bar) => data.marked !== null && (bar.end === data.marked || bar.start === data.marked);
  const having = (test) => jobs.find((job) => job.bars.flat().some(test));
  return jobs.find((job) => job.label === named) ?? having(inMarked) ?? having(changes);
}
