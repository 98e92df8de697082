# Controller messages and recordings. docs/recordings.md describes the frames around them.
#
# Stored recordings must stay readable: add fields and enumerants, never change or renumber them.
#
# Conventions
#   A job id is `number << 24` for a plain job and `number << 24 | index + 1` for an array element.
#   A host set is a bitmap: bit i % 8 of byte i / 8 is host i in the configured order.
#   "Rows" are little-endian C structs packed into a Data field without padding. They are forty
#   times as fast to read from Python as a list of structs.
#   A "part" is a serialized message, or the host sets of a Shape. Rows name it by its index in a
#   table, so that a value which repeats is sent once. A frame's `parts` field holds
#   { uint32 length; uint8 part[length]; } for each part to append to the table before its rows are
#   read. The table starts empty in every frame, except in a recorded round that `continues`.

@0xe3b1c7a95f04d268;

# ---- Frame payloads

struct Header {
  origin @0 :Text;
  hasPends @1 :Bool;  # false where the source kept only its dispatches
  skipped @2 :List(Text);  # from version 2: what its import left out that may change state
  skippedFrom @3 :Int64;   # the first round that this may have affected
  foreignPolicy @4 :Bool;  # from version 2: a check does not expect our decisions of it
  waives @5 :List(Text);   # the rules of legality that its scheduler breaks on purpose
}

struct Snapshot {
  # The frame's number is the last round that ran.
  time @0 :Int64;
  hostCount @1 :UInt32;
  parts @2 :Data;
  cluster @3 :Data;    # a serialized Cluster
  jobs @4 :Data;
  # Rows, by id: { int64 id, submitTime, attempt; uint32 description, shape, hostSets, state; }
  # `state` is a JobState and the other three are parts. `shape` is 0xffffffff if there is no
  # allocation.
  submitted @5 :Data;  # rows { int64 from, to; }: ascending [from, to) ranges of job numbers seen
  # From version 2: the settings under "Tuning" in docs/workloads.md, in that order. They change no
  # decision. Those that are missing at the end have their defaults.
  tuning @6 :List(Int64);
}

struct Hello {
  # A controller's first message, and the scheduler's answer.
  snapshot @0 :Data;      # a serialized Snapshot; a controller sends none to resume
  speed @1 :Float64 = 1;  # of the scheduler's clock, in seconds per second of the wall clock
}

struct Goodbye {
  # The scheduler's last message on a connection.
  why @0 :Text;
}

struct Events {
  # The frame's number is 0 to start a round, or 1 to be held until a later message starts one.
  parts @0 :Data;
  events @1 :Data;     # rows { int64 job, value; uint32 part, kind; }: see EventKind
}

struct Published {
  # The frame's number is the round.
  time @0 :Int64;
  reconstructed @1 :UInt32;  # this many leading decisions were adopted, not decided
  parts @2 :Data;
  jobs @3 :Data;       # rows { int64 job; }, one for each decision, in order
  outcomes @4 :Data;
  # Rows { uint32 count, shape, hostSets; }: the next `count` jobs got the outcome in these parts.
}

struct Round {
  # The frame's number is the round.
  time @0 :Int64;
  digest @1 :UInt64;
  hasDigest @2 :Bool;
  continues @3 :Bool;  # keeps the previous round's parts and jobs; false after a snapshot
  parts @4 :Data;
  events @5 :Data;     # as in Events
  jobs @6 :Data;       # as in Published
  edits @7 :Data;
  # If there are outcomes but no `jobs`, the jobs are the previous round's with these edits.
  # Rows { int64 job; uint32 position; }, applied in order: insert the job at this position, or if
  # it is -1, remove what is there. A round that does not continue starts from no jobs.
  outcomes @8 :Data;   # as in Published
  hasChanges @9 :Bool;  # from version 2: the outcomes are in `changes`, and not in `outcomes`
  changes @10 :Data;
  # Each job has the outcome that it had in the previous round, but for these rows:
  # { uint32 position, shape, hostSets; }. A row gives this outcome to the job at this position, and
  # to each later job that had the same outcome as it had, until another row does. Jobs that the
  # previous round lacks count as having had the same outcome.
}

enum EventKind {
  submit @0;       # `value` is the submit time, `part` a Description
  acknowledge @1;  # `value` is the attempt, here and for the next four
  refuse @2;
  finish @3;
  requeue @4;
  forced @5;       # a forced start as recorded: its allocation is a leading dispatch
  kill @6;
  tick @7;         # a usage tick; `part` is a Measured
  other @8;        # `part` is an OtherEvent
}

enum DecisionKind {
  pend @0;
  dispatch @1;
  preempt @2;  # from version 2
}

enum JobState {
  pend @0;
  starting @1;
  run @2;
}

# ---- Parts

struct Description {
  tasks @0 :Int64;
  request @1 :Data;  # a serialized Request
  user @2 :Text;
  queue @3 :Text;
  project @4 :Text;
  priority @5 :Int64;
  array @6 :Data;    # rows { uint32 index; }, ascending; empty for a plain job
  minTasks @7 :Int64 = -1;  # -1 if not given
  # From version 2:
  runLimit @8 :Int64;  # 0 for none
  exclusive @9 :Bool;
  throttle @10 :Int64;  # 0 for none
  after @11 :Data;      # rows { int64 number; }, ascending
}

struct Shape {
  # An allocation or a pend reason without its hosts. Its `hostSets` hold one host set for each
  # share or cause, in order, as { uint32 length; uint8 bitmap[length]; }. From version 2,
  # if bit 31 of the length is set, the other bits give it, and the bytes are ascending rows
  # { uint32 from, to; } of [from, to) ranges. By default, only sets past host 1,024 are.
  kind @0 :DecisionKind;
  shares @1 :List(Share);   # of a dispatch
  shared @2 :List(Amount);  # of a dispatch
  causes @3 :List(Cause);   # of a PEND
  forJob @4 :Int64 = -1;    # of a preemption, which has no host sets; -1 if not said
}

struct Measured {
  used @0 :List(Amount);
}

struct OtherEvent {
  union {
    modify @0 :Modify;
    forceStart @1 :ForceStart;  # never in a recording
    addHost @2 :Hosts;          # with one name
    updateHost @3 :UpdateHost;
    setHostClosed @4 :SetClosed;
    setQueueClosed @5 :SetClosed;
    reconfigure @6 :Reconfigure;
    removeHost @7 :Text;        # from version 2
  }
}

# ---- Decisions

struct Amount {
  name @0 :Text;
  amount @1 :Int64;
}

struct Share {
  # Each of its hosts runs `tasks` tasks, a slot each, and gives `resources` in all.
  tasks @0 :Int64;
  resources @1 :List(Amount);
}

struct Cause {
  kind @0 :Kind;
  name @1 :Text;
  choice @2 :UInt16;  # from 1 in an alternative
  member @3 :UInt16;  # from 1 in a compound

  enum Kind {
    queueClosed @0;
    shared @1;
    limit @2;
    hostClosed @3;
    notSelected @4;
    resource @5;
    hostLimit @6;
    tooFewHosts @7;
    foreign @8;
    waiting @9;
    throttled @10;
    exclusive @11;
  }
}

# ---- Requests

struct Request {
  alternative @0 :Bool;  # if not, there is one choice
  choices @1 :List(Choice);
}

struct Choice {
  compound @0 :Bool;     # if not, there is one member, and its `tasks` is 0
  members @1 :List(Member);
}

struct Member {
  tasks @0 :Int64;
  select @1 :List(Term);  # in postfix order; empty for none
  rusage @2 :List(Rusage);
  span @3 :Span;
  spanSize @4 :Int64;

  enum Span {
    none @0;
    hosts @1;
    ptile @2;
    block @3;
  }
}

struct Term {
  union {
    whole @0 :Data;      # unsigned, little-endian, of any length
    decimal @1 :Float64;
    text @2 :Text;
    name @3 :Text;
    defined @4 :Text;
    operator @5 :Text;   # as in C, and `?:`
  }
  operands @6 :UInt32;   # of an operator; more than two apply from the left
}

struct Rusage {
  name @0 :Text;
  amount @1 :Int64;
  per @2 :Per;

  enum Per {
    default @0;
    task @1;
    host @2;
    job @3;
  }
}

# ---- The cluster

struct Cluster {
  hosts @0 :List(Hosts);
  queues @1 :List(Queue);
  limits @2 :List(Limit);
  shared @3 :List(Amount);
  removed @4 :List(UInt32);  # from version 2: the places of removed hosts, ascending
}

struct Hosts {
  # Neighbours in the configured order that differ only in name.
  names @0 :List(Text);
  attributes @1 :List(Attribute);
  closed @2 :Bool;
}

struct Attribute {
  name @0 :Text;
  union {
    amount @1 :Int64;
    flag @2 :Bool;
    decimal @3 :Float64;
    text @4 :Text;
  }
}

struct Queue {
  name @0 :Text;
  priority @1 :Int64;
  closed @2 :Bool;
  preempts @3 :List(Text);  # from version 2
}

struct Limit {
  name @0 :Text;
  max @1 :List(Amount);
  users @2 :List(Text);
  queues @3 :List(Text);
  projects @4 :List(Text);
  perUser @5 :List(Text);
  perQueue @6 :List(Text);
  perProject @7 :List(Text);
  perHost @8 :List(Text);
}

# ---- The rarer events

struct Modify {
  # A list holds the new value, or is empty to keep the old one.
  job @0 :Int64;
  priority @1 :List(Int64);
  queue @2 :List(Text);
  project @3 :List(Text);
  tasks @4 :List(Int64);
  request @5 :List(Data);  # a serialized Request
}

struct ForceStart {
  job @0 :Int64;
  attempt @1 :Int64;
  shape @2 :Data;  # a serialized Shape
  hostSets @3 :Data;
}

struct UpdateHost {
  name @0 :Text;
  attributes @1 :List(Attribute);
}

struct SetClosed {
  name @0 :Text;
  closed @1 :Bool;
}

struct Reconfigure {
  setsLimits @0 :Bool;
  limits @1 :List(Limit);
  setsShared @2 :Bool;
  shared @3 :List(Amount);
}
