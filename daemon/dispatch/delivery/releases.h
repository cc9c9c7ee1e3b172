/* Takes what consumers send back. */
#pragma once

#include "daemon/dispatch/core/state.h"

void consumer_receive(struct dispatch *dispatch, struct client *client);

/* Its subscriber stops being `behind` once it has learnt of all that it lost. */
void consumer_check_caught_up(struct client *client);
