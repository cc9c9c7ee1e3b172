/* Puts what the dispatcher has found in the log. */
#pragma once

#include "daemon/dispatch/thread.h"

void events_log(struct dispatcher *dispatcher);
