/* Takes over from the last daemon: its clients, and the settings of frames that they send again. */
#pragma once

#include "daemon/clients/connections.h"
#include "daemon/slots/setup.h"

struct resume {
    struct handover *handover; /* open */
    struct dispatch *dispatch; /* with its streams added, and no thread yet */
    struct connections *connections;
    struct setup *live; /* these two get the earlier settings that are needed */
    json_t *history;
};

int resume_take_over(struct resume *resume, struct error *error);

/* Leaves the inputs' settings for a successor. Call it before `config` comes into force. */
void resume_save_settings(struct handover *handover, const struct config *config);
