/* Fuzzes control requests. An input is a byte that picks the peer, then one line. */
#include "tests/fuzz/support.h"

#include "common/base/clock.h"
#include "daemon/config/generations.h"
#include "daemon/config/load.h"
#include "daemon/control/changes.h"
#include "daemon/control/rpc.h"
#include "daemon/supervise/supervisor.h"

/* Its loop never runs, so it opens no socket and starts no engine. */
static uv_loop_t loop;
static struct setup live;
static struct levels levels;
static struct stats_source stats = {.live = &live, .levels = &levels};
static const struct rpc_context served = {.live = &live, .stats = &stats};
static struct dispatch *dispatch;

/* The change that a request asked for. It is checked and planned, but never put in force. */
static struct {
    change_done *done;
    int code;
    struct error error;
    json_t *answer;
} change;

__typeof__(dispatcher_call) __wrap_dispatcher_call;
__typeof__(changes_submit) __wrap_changes_submit;

/* Without the thread, so that an input does the same each time. */
void __wrap_dispatcher_call(struct dispatcher *dispatcher,
                            void (*message)(struct dispatch *, void *), void *argument)
{
    (void)dispatcher;
    message(dispatch, argument);
}

static int plan_change(enum change_kind kind, const json_t *params, struct error *error)
{
    static __typeof__(config_set) *const edits[] = {
        [CHANGE_SET] = config_set, [CHANGE_ADD] = config_add, [CHANGE_REMOVE] = config_remove};
    static struct setup setup;
    struct config *config = NULL;

    if (kind == CHANGE_RELOAD)
        return 0;
    int rc = edits[kind](live.config, params, &config, error);

    if (rc == 0) {
        REQUIRE(config_succeed(config, live.config, live.history, error) == 0);
        setup = (struct setup){.config = config, .access = live.access};
        slots_inherit(&setup, &live);
        rc = budget_plan(&setup.slots.budget, config, error);
    }
    config_free(config);
    return rc;
}

struct change *__wrap_changes_submit(struct changes *changes, enum change_kind kind, json_t *params,
                                     change_done *done, void *context)
{
    (void)changes, (void)context;
    change.done = done;
    change.error.text[0] = '\0';
    change.code = plan_change(kind, params, &change.error);
    if (change.code < 0)
        require_message(&change.error);
    return (struct change *)&change;
}

static void deliver(struct rpc_promise *promise, json_t *answer)
{
    (void)promise;
    change.answer = answer;
}

static json_t *ask(const struct peer *peer, struct bytes line)
{
    struct rpc_promise promise = {.deliver = deliver};
    json_t *answer = rpc_answer(&served, peer, (const char *)line.data, line.size, &promise);

    if (!promise.change)
        return answer;
    REQUIRE(!answer && peer->uid == 0);
    change.done(&promise, change.code, json_true(), &change.error);
    return change.answer;
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    static const struct supervisor_events no_events;
    struct error error;

    (void)argc, (void)argv;
    json_object_seed(1);
    live.config = sample_config();
    dispatch = dispatch_create(NS_PER_S, NS_PER_S, NS_PER_S);
    REQUIRE(dispatch && uv_loop_init(&loop) == 0);
    REQUIRE(setup_plan(&live, NULL, &error) == 0);
    REQUIRE(slots_create(&live.slots, live.config, NULL, dispatch, &error) == 0);
    stats.supervisor = supervisor_create(&loop, NULL, &live, &no_events, NULL);
    REQUIRE(stats.supervisor);
    levels_start(&levels, &loop, &live, dispatch);
    return 0;
}

static void require_response(const json_t *response, const struct peer *peer)
{
    const json_t *result = json_object_get(response, "result");
    const json_t *failure = json_object_get(response, "error");
    const char *version = json_string_value(json_object_get(response, "jsonrpc"));

    REQUIRE(version && strcmp(version, "2.0") == 0 && json_object_get(response, "id"));
    REQUIRE(!result != !failure);
    if (result) {
        REQUIRE(!peer_is_stranger(peer));
        return;
    }
    json_int_t code = json_integer_value(json_object_get(failure, "code"));

    REQUIRE(code < 0 && code != RPC_INTERNAL_ERROR);
    REQUIRE(json_string_length(json_object_get(failure, "message")));
}

/* JSON-RPC leaves only notifications, which have no id, without an answer. */
static void require_notifications(struct bytes line)
{
    json_t *request = json_loadb((const char *)line.data, line.size, 0, NULL);
    const json_t *each;
    size_t i;

    REQUIRE(request && !json_object_get(request, "id"));
    json_array_foreach (request, i, each)
        REQUIRE(json_is_object(each) && !json_object_get(each, "id"));
    json_decref(request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes line = {data, size};
    const struct peer *peer = sample_peer(bytes_take_one(&line));
    json_t *answer = ask(peer, line);
    const json_t *each;
    size_t i;

    if (!answer) {
        require_notifications(line);
        return 0;
    }
    char *text = json_dumps(answer, JSON_COMPACT);

    REQUIRE(text && !strchr(text, '\n'));
    if (!json_is_array(answer))
        require_response(answer, peer);
    json_array_foreach (answer, i, each)
        require_response(each, peer);
    free(text);
    json_decref(answer);
    return 0;
}
