/* What feeding from any camera or radio has in common: its words, and waiting while it is away. */
#include "client/flow/instrument.h"

#include "client/cli/messages.h"
#include "client/cli/stop.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define POLLS_A_RETRY 2

static int read_operands(struct instrument *instrument, const struct args *args,
                         struct error *error)
{
    const char *scheme = instrument->scheme;

    instrument->input->name = args->operands[0];
    instrument->source = args->operands[1];
    if (strncmp(instrument->source, scheme, strlen(scheme)) != 0)
        return error_set(error, -EINVAL, "the input's name comes first, and then %sDEVICE", scheme);
    instrument->device = instrument->source + strlen(scheme);
    instrument->features = args->operands + 2;
    instrument->feature_count = args->count - 2;
    for (size_t i = 2; i < args->count; i++)
        if (!strchr(args->operands[i] + 1, '='))
            return error_set(error, -EINVAL, "'%s' is not FEATURE=VALUE", args->operands[i]);
    return 0;
}

int instrument_begin(struct instrument *instrument, const struct args *args, struct error *error)
{
    struct feeder *input = instrument->input;

    if (instrument->patience_s == 0)
        instrument->patience_s = DEFAULT_RECONNECT_S;
    if (!input->connection.name)
        input->connection.name = "feed";
    input->cannot_wait = input->awaits_daemon = true;
    input->connection.runtime_dir = args->runtime_dir;
    input->connection.reconnect_timeout_ms = reconnect_timeout_ms(instrument->patience_s);
    int result = read_operands(instrument, args, error);

    if (result == 0)
        result = stop_install(error);
    return result < 0 ? result : feeder_learn(input, error);
}

int instrument_reconnect(struct instrument *instrument, void (*close)(void *driver),
                         int (*open)(void *driver, struct error *error), void *driver,
                         struct error *error)
{
    int result = -ENODEV;

    if (!instrument->gone_ns) {
        instrument->gone_ns = clock_now_ns();
        print_message("%s has gone: %s; trying again", instrument->source, error->text);
    }
    /* A device that is booting may answer wrongly for a while, so every failure is retried. */
    while (result < 0 && !stop_requested()) {
        close(driver);
        if ((double)(clock_now_ns() - instrument->gone_ns) >= instrument->patience_s * NS_PER_S) {
            error_prefix(error, "it did not come back in %g s", instrument->patience_s);
            return -EIO;
        }
        for (int poll = 0; poll < POLLS_A_RETRY; poll++) {
            stop_sleep_until(stop_next_poll_ns());
            if (feeder_tend(instrument->input, error) < 0)
                return -EIO;
        }
        result = open(driver, error);
    }
    return 0;
}

void instrument_welcome_back(struct instrument *instrument, uint64_t lost)
{
    print_message("%s is back; about %" PRIu64 " frame%s lost", instrument->source, lost,
                  plural(lost));
    instrument->gone_ns = 0;
}

int instrument_end(struct instrument *instrument, int result, struct error *error)
{
    if (result == 0 && instrument->gone_ns) {
        error_prefix(error, "it was still away"); /* before the latest failure to reach it */
        result = -EIO;
    }
    bool has_begun = instrument->input->producer != NULL;

    if (result < 0)
        error_prefix(error, "%s", instrument->source);
    result = feeder_close(instrument->input, result, error);
    if (has_begun)
        feeder_report(instrument->input, instrument->source);
    return result;
}
