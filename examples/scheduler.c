/* A small scheduler behind the protocol of docs/protocol.md, to copy from.
 *
 *     cc -O2 -o scheduler examples/scheduler.c
 *     xce check --target ./scheduler
 *
 * Its policy is its own. Jobs with fewer tasks go first, and each task goes to the host with the
 * most free slots. A job's memory is divided among its tasks, so amounts are fractional. Other
 * resources, and spans, are ignored. The recording is a file of raw structs.
 *
 * At a restart the process really starts again, and recovers from its recording.
 *
 * With -DSIM_ACCOUNTING_BUG, sim mode never gives back the memory of a job that was killed.
 * With -DRECONCILIATION_BUG, it does not account for a job that runs when its round begins.
 * With -DRESTART_BUG, recovery forgets which hosts were closed.
 */
#define _POSIX_C_SOURCE 200809L
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void require(bool holds, const char *complaint)
{
    if (!holds) {
        fprintf(stderr, "scheduler: %s\n", complaint);
        exit(1);
    }
}

/* ---- The core, which both modes share ---- */

typedef enum {
    IGNORED, HOST, SUBMIT, FINISH, KILL, REQUEUE, CLOSE_HOST, OPEN_HOST, ROUND,
    SHARE /* only recorded: after its round, the tasks that a dispatch put on one host */
} Kind;

typedef struct {
    Kind kind;
    bool closed;
    char host[128];
    long long job, attempt, tasks, slots, round, time;
    double mem;
} Event;

typedef struct {
    char name[128];
    bool closed;
    long long slots, slots_used;
    double mem, mem_used;
} Host;

typedef struct {
    long long id, tasks, attempt;
    double mem_per_task;
    long long *tasks_on; /* by host, while it runs */
} Job;

static Host *hosts;
static Job *jobs; /* in the order in which they are tried */
static int host_count, job_count;

static void *resized(void *array, int count, size_t size)
{
    array = realloc(array, (size_t)count * size);
    require(array != NULL, "out of memory");
    return array;
}

static Job *job_with(long long id)
{
    for (int j = 0; j < job_count; j++)
        if (jobs[j].id == id)
            return &jobs[j];
    return NULL;
}

static void charge(Host *host, const Job *job, long long tasks)
{
    host->slots_used += tasks;
    host->mem_used += (double)tasks * job->mem_per_task;
}

static void release(Job *job)
{
    for (int h = 0; job->tasks_on && h < host_count; h++)
        charge(&hosts[h], job, -job->tasks_on[h]);
    free(job->tasks_on);
    job->tasks_on = NULL;
}

static void add_job(const Event *event)
{
    jobs = resized(jobs, job_count + 1, sizeof *jobs);
    int at = job_count++;
    for (; at > 0 && jobs[at - 1].tasks > event->tasks; at--)
        jobs[at] = jobs[at - 1];
    jobs[at] = (Job){event->job, event->tasks, 0, event->mem / (double)event->tasks, NULL};
}

static void remove_job(Job *job)
{
    release(job);
    memmove(job, job + 1, (size_t)(jobs + --job_count - job) * sizeof *job);
}

static void apply(const Event *event)
{
    Job *job = job_with(event->job);
    bool is_current = job && job->tasks_on && job->attempt == event->attempt;
    if (event->kind == HOST) {
        hosts = resized(hosts, host_count + 1, sizeof *hosts);
        hosts[host_count] = (Host){.closed = event->closed, .slots = event->slots, .mem = event->mem};
        strcpy(hosts[host_count++].name, event->host);
    } else if (event->kind == CLOSE_HOST || event->kind == OPEN_HOST) {
        for (int h = 0; h < host_count; h++)
            if (strcmp(hosts[h].name, event->host) == 0)
                hosts[h].closed = event->kind == CLOSE_HOST;
    } else if (event->kind == SUBMIT) {
        add_job(event);
    } else if ((event->kind == KILL && job) || (event->kind == FINISH && is_current)) {
        remove_job(job);
    } else if (event->kind == REQUEUE && is_current) {
        release(job);
    }
}

static long long free_slots(const Host *host)
{
    return host->slots - host->slots_used;
}

/* Start the job and return NULL, or return why it must wait. */
static const char *try_to_start(Job *job)
{
    job->tasks_on = calloc((size_t)host_count + 1, sizeof *job->tasks_on);
    require(job->tasks_on != NULL, "out of memory");
    for (long long task = 0; task < job->tasks; task++) {
        const char *reason = "no free slot";
        Host *best = NULL;
        for (int h = 0; h < host_count; h++) {
            Host *host = &hosts[h];
            if (host->closed || free_slots(host) < 1)
                continue;
            if (host->mem_used + job->mem_per_task > host->mem + 1e-7)
                reason = "not enough memory";
            else if (!best || free_slots(host) > free_slots(best))
                best = host;
        }
        if (!best) {
            release(job);
            return reason;
        }
        charge(best, job, 1);
        job->tasks_on[best - hosts]++;
    }
    job->attempt++;
    return NULL;
}

/* ---- Reporting. Anything else that you print must go to stderr. ---- */

static void print_host(const char **separator, const Host *host, long long slots, double mem)
{
    printf("%s\"%s\":{\"slots\":%lld,\"mem\":%.17g}", *separator, host->name, slots, mem);
    *separator = ",";
}

static void report_dispatch(const Job *job, bool reconstructed)
{
    const char *separator = "";
    printf("{\"type\":\"dispatch\",\"job\":%lld,%s\"hosts\":{", job->id,
           reconstructed ? "\"reconstructed\":true," : "");
    for (int h = 0; h < host_count; h++)
        if (job->tasks_on[h])
            print_host(&separator, &hosts[h], job->tasks_on[h],
                       (double)job->tasks_on[h] * job->mem_per_task);
    puts("}}");
}

/* Report the counters that the core decides by. Adding up the jobs here would hide their bugs. */
static void report_usage(const Event *round)
{
    const char *separator = "";
    printf("{\"type\":\"observation\",\"round\":%lld,\"time\":%lld,\"res_in_use\":{", round->round,
           round->time);
    for (int h = 0; h < host_count; h++)
        if (hosts[h].slots_used || hosts[h].mem_used != 0)
            print_host(&separator, &hosts[h], hosts[h].slots_used, hosts[h].mem_used);
    puts("}}");
    fflush(stdout); /* the harness is waiting for this line */
}

static FILE *live_recording; /* NULL in sim mode */

static void record_dispatch(const Job *job)
{
    Event share;
    memset(&share, 0, sizeof share);
    share.kind = SHARE;
    share.job = job->id;
    for (int h = 0; live_recording && h < host_count; h++) {
        strcpy(share.host, hosts[h].name);
        if ((share.tasks = job->tasks_on[h]))
            require(fwrite(&share, sizeof share, 1, live_recording) == 1, "cannot record");
    }
}

static void run_round(const Event *round)
{
    for (int j = 0; j < job_count; j++) {
        Job *job = &jobs[j];
        if (job->tasks_on)
            continue;
        const char *reason = try_to_start(job);
        if (reason) {
            printf("{\"type\":\"pend\",\"job\":%lld,\"reason\":\"%s\"}\n", job->id, reason);
        } else {
            record_dispatch(job);
            report_dispatch(job, false);
        }
    }
    report_usage(round);
}

/* ---- Reading. The harness writes no spaces; use a JSON library if your names need escapes. ---- */

static const char *after(const char *line, const char *key)
{
    const char *found = strstr(line, key);
    return found ? found + strlen(key) : "";
}

static void read_string(const char *start, char *out, size_t size)
{
    size_t length = strcspn(start, "\"");
    require(length < size, "a string is too long");
    memcpy(out, start, length);
    out[length] = '\0';
}

static Event parse_event(const char *line)
{
    static const struct {
        const char *type;
        Kind kind;
    } kinds[] = {
        {"host", HOST},       {"submit", SUBMIT},         {"finish", FINISH},
        {"kill", KILL},       {"requeue", REQUEUE},       {"refuse", REQUEUE},
        {"round", ROUND},     {"close_host", CLOSE_HOST}, {"open_host", OPEN_HOST},
    };
    char type[32];
    Event event;
    memset(&event, 0, sizeof event); /* its padding is recorded too */
    read_string(after(line, "\"type\":\""), type, sizeof type);
    for (size_t k = 0; k < sizeof kinds / sizeof *kinds; k++)
        if (strcmp(type, kinds[k].type) == 0)
            event.kind = kinds[k].kind;
    read_string(after(line, "\"name\":\""), event.host, sizeof event.host);
    event.closed = *after(line, "\"closed\":") == 't';
    event.job = atoll(after(line, "\"job\":"));
    event.attempt = atoll(after(line, "\"attempt\":"));
    event.tasks = atoll(after(line, "\"tasks\":"));
    event.slots = atoll(after(line, "\"slots\":"));
    event.round = atoll(after(line, "\"round\":"));
    event.time = atoll(after(line, "\"time\":"));
    char *unit; /* a host has "mem":2048, and a request has rusage[mem=2G] */
    event.mem = strtod(after(line, event.kind == HOST ? "\"mem\":" : "mem="), &unit);
    if (*unit == 'G')
        event.mem *= 1024;
    return event;
}

/* ---- The two drivers ---- */

static char *line;

static bool read_line(void)
{
    static size_t size;
    return getline(&line, &size, stdin) > 0;
}

/* After a restart, go through the recording again, and announce nothing twice. */
static void recover(FILE *recording)
{
    Event event;
    while (fread(&event, sizeof event, 1, recording) == 1) {
        if (event.kind != ROUND)
            apply(&event);
        for (int j = 0; event.kind == ROUND && j < job_count; j++)
            if (!jobs[j].tasks_on)
                try_to_start(&jobs[j]);
    }
#ifdef RESTART_BUG
    for (int h = 0; h < host_count; h++)
        hosts[h].closed = false;
#endif
}

static void normal_mode(FILE *recording, char *program, char *path)
{
    live_recording = recording;
    while (read_line() && !strstr(line, "\"type\":\"end\"")) {
        if (strstr(line, "\"type\":\"restart\"")) {
            /* The harness sends no more until this line is read, so stdin's buffer is empty. */
            require(fclose(recording) == 0, "cannot close the recording");
            execvp(program, (char *[]){program, "--recover", path, NULL});
            require(false, "cannot start again");
        }
        Event event = parse_event(line);
        if (event.kind == IGNORED)
            continue;
        require(fwrite(&event, sizeof event, 1, recording) == 1, "cannot record");
        if (event.kind == ROUND)
            run_round(&event);
        else
            apply(&event);
    }
}

/* A job that already runs when its round begins takes the dispatch that this round recorded. */
static void reconcile(FILE *recording, Job *job)
{
    require(job != NULL, "an unknown job was acknowledged");
    job->tasks_on = calloc((size_t)host_count + 1, sizeof *job->tasks_on);
    require(job->tasks_on != NULL, "out of memory");
    job->attempt++;
#ifdef RECONCILIATION_BUG
    return;
#endif
    long position = ftell(recording);
    Event share;
    while (fread(&share, sizeof share, 1, recording) == 1 && share.kind == SHARE)
        for (int h = 0; share.job == job->id && h < host_count; h++)
            if (strcmp(hosts[h].name, share.host) == 0)
                charge(&hosts[h], job, job->tasks_on[h] = share.tasks);
    require(fseek(recording, position, SEEK_SET) == 0, "cannot read the recording");
    report_dispatch(job, true);
}

static void sim_mode(FILE *recording)
{
    const char *early = after(line, "\"early\":["); /* acknowledgements, in their rounds' order */
    Event event;
    while (fread(&event, sizeof event, 1, recording) == 1) {
#ifdef SIM_ACCOUNTING_BUG
        if (event.kind == KILL && job_with(event.job))
            job_with(event.job)->mem_per_task = 0;
#endif
        while (event.kind == ROUND && atoll(after(early, "\"round\":")) == event.round) {
            reconcile(recording, job_with(atoll(after(early, "\"job\":"))));
            early = after(early, "}");
        }
        if (event.kind == ROUND)
            run_round(&event);
        else
            apply(&event);
    }
}

static void say_hello(void)
{
    puts("{\"type\":\"hello\",\"format\":1,"
         "\"features\":[\"parallel\",\"rusage\",\"span-block\",\"zero-runtime\",\"no-runtime\","
         "\"kill\",\"finish\",\"requeue\",\"refusals\",\"late-acks\",\"close-host\",\"restart\"],"
         "\"waives\":[\"rusage\",\"span\"],"
         "\"replay_properties\":[\"reconciliation\"],"
         "\"observations\":[\"pends\",\"res_in_use\"]}");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    bool is_restarted = argc == 3 && strcmp(argv[1], "--recover") == 0;
    char path[4096];
    if (is_restarted) {
        read_string(argv[2], path, sizeof path);
    } else {
        say_hello();
        if (!read_line())
            return 0;
        read_string(after(line, "\"recording\":\""), path, sizeof path);
    }
    bool is_live = is_restarted || strstr(line, "\"type\":\"live\"");
    FILE *recording = fopen(path, is_restarted ? "r+b" : is_live ? "wb" : "rb");
    require(recording != NULL, "cannot open the recording");
    if (is_restarted)
        recover(recording);
    if (is_live)
        normal_mode(recording, argv[0], path);
    else
        sim_mode(recording);
    require(fclose(recording) == 0, "cannot close the recording");
    puts("{\"type\":\"end\"}");

    while (job_count)
        remove_job(&jobs[job_count - 1]);
    free(jobs);
    free(hosts);
    free(line);
    return 0;
}
