/* Engines. The owner adds and ends them, and a pass takes their receipts and watches deadlines. */
#pragma once

#include "daemon/dispatch/core/engine_link.h"

struct dispatch;

void dispatch_add_engine(struct dispatch *dispatch, struct engine_link *engine);

/* Takes no more of its results, quarantines what it may still write, and redoes its jobs. */
void dispatch_end_engine(struct dispatch *dispatch, struct engine_link *engine,
                         enum engine_end end);

/* The engine's process is dead. `blameless`: it was killed from outside, so no job is at fault. */
void dispatch_engine_reaped(struct dispatch *dispatch, uint32_t engine, bool blameless);

void engine_receive(struct dispatch *dispatch, struct engine_link *engine);
void engine_watch(struct dispatch *dispatch, struct engine_link *engine);
