# Another scheduler's trace: a stream of records, with nothing in common with our schema.
@0xc3a9f1e27b5d4086;

struct Record {
  union {
    machines @0 :List(Machine);  # first
    cycle @1 :Cycle;
    shutdown @2 :Void;  # last
  }
}

struct Machine {
  id @0 :UInt32;
  hostname @1 :Text;
  cores @2 :UInt16;
  memoryBytes @3 :UInt64;
}

struct Cycle {
  microseconds @0 :UInt64;
  notices @1 :List(Notice);  # what the cycle heard
  launches @2 :List(Launch);  # and what it decided
}

struct Notice {
  task @0 :UInt64;
  union {
    queued @1 :Demand;
    started @2 :Void;
    exited @3 :Void;
    cancelled @4 :Void;
  }
}

struct Demand {
  owner @0 :Text;
  cores @1 :UInt16;  # on one machine
  memoryBytes @2 :UInt64;
}

struct Launch {
  task @0 :UInt64;
  machine @1 :UInt32;
}
