/* Puts what the dispatcher has found in the log. */
#pragma once

#include "daemon/dispatch/thread.h"

void event_log_drain(struct dispatcher *dispatcher);
