/* Takes over from the last daemon: its clients, and the settings of frames that they send again. */
#pragma once

#include "daemon/clients/connections.h"
#include "daemon/slots/slots.h"

/* `dispatch` has its streams, and no thread yet. `live` gets the earlier settings that it needs. */
int resume_take_over(struct connections *connections, struct dispatch *dispatch, struct setup *live,
                     struct error *error);

/* Leaves the inputs' settings for a successor. Call it before `config` comes into force. */
void resume_save_settings(struct handover *handover, const struct config *config);
