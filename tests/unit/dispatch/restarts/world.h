/*
 * A simulated world in which the daemon is killed and restarted. Its clients follow the library's
 * protocol, and hold every descriptor against one count of all the frames that were ever spent.
 */
#pragma once

#include "daemon/dispatch/core/state.h"
#include "daemon/dispatch/dispatch.h"

enum {
    RAW,
    LINES,   /* a result for each frame */
    GROUPS,  /* of REPEATS frames */
    MEANS,   /* runs of three lines, in frames of two */
    WINDOWS, /* of five lines */
    FLAT_STREAMS,
    /* These are only in worlds with trees. */
    LINES_OF_LINES = FLAT_STREAMS,
    UNREAD, /* a result for each frame, and no consumer */
    GROUPS_OF_UNREAD,
    GROUPS_OF_GROUPS, /* two of those */
    LINES_OF_MEANS,
    WINDOWS_OF_WINDOWS,
    STREAMS,
};

#define REPEATS 3
#define MOST_FRAMES 8192
#define MOST_SESSIONS 200
#define KEEPER "keeper" /* every stream waits for it */

#define FOR_EACH_PATH(X)                                                                           \
    X(frame_sent_again)                                                                            \
    X(frame_lost_with_its_producer)                                                                \
    X(frame_lost_to_other_settings)                                                                \
    X(frame_had_earlier_settings)                                                                  \
    X(changed_before_frames_came_again)                                                            \
    X(end_came_in_a_welcome)                                                                       \
    X(came_back_with_frames_in_hand)                                                               \
    X(crashed_inside_a_group)                                                                      \
    X(crashed_with_results_unread)                                                                 \
    X(result_passed_over)                                                                          \
    X(died_while_expected)                                                                         \
    X(finished_across_a_crash)

#define PATH_NAME(name) PATH_##name,
enum path {
    FOR_EACH_PATH(PATH_NAME) PATHS
};

struct session {
    uint32_t id;
    uint64_t base; /* the frames of all sessions before it */
    uint64_t frames;
};

struct world {
    uint64_t seed;
    uint64_t random;
    uint64_t step;
    uint64_t now_ns;
    bool calm;
    uint64_t *reached;

    struct dispatch *dispatch; /* NULL while there is no daemon */
    uint32_t meaning; /* of the input's newest settings, and the generation of its pipelines' */
    bool forgets;     /* earlier settings cannot be recalled */
    uint32_t stream_count;
    uint32_t slots[STREAMS];

    struct session sessions[MOST_SESSIONS];
    uint32_t session_count;
    uint32_t meanings[MOST_FRAMES]; /* when a daemon first took each frame */
    uint32_t frames_with_meaning;
    bool may_be_lost[MOST_FRAMES]; /* skipped, or beyond what a producer could send again */
};

/* What a client process has, whichever daemon it last met. */
struct process {
    bool lives;
    uint32_t token;
    struct lease lease;
    struct client *client; /* in the running daemon, attached or expected; else NULL */
    struct link link;      /* its memory is NULL before the first */
    uint32_t absent_mark;
};

extern struct world world;

#define EXPECT(condition) ((condition) ? (void)0 : world_fail(__FILE__, __LINE__, #condition))
#define REACHED(name) (world.reached[PATH_##name]++)

_Noreturn void world_fail(const char *file, int line, const char *condition);
uint32_t draw(uint32_t low, uint32_t high);
bool one_in(uint32_t chances);
bool strikes(uint32_t chances); /* one_in(), until the calm */

/* ---- daemon.c ---- */

void daemon_start(void);
void daemon_kill(void);
void daemon_step(void);
void daemon_change_input(void);
void daemon_free(void);

/* False where it is refused. The former link stays readable. */
bool process_attach(struct process *process, uint32_t stream, enum wire_role role, const char *name,
                    struct position position, uint64_t unreleased, struct wire_welcome *welcome);
bool process_is_attached(const struct process *process);
void process_send(struct process *process, struct descriptor descriptor);

/* ---- producer.c ---- */

void producer_step(void);
void producer_note_crash(void);
bool producer_is_done(void);

/* ---- consumers.c ---- */

void consumers_reset(void);
void consumers_step(void);
bool consumers_have_all(void);
