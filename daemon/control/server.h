/* control.sock: reads requests a line at a time, and writes their answers. */
#pragma once

#include "daemon/clients/listener.h"
#include "daemon/control/rpc.h"

struct control;

/* NULL without memory; free() it once the loop has ended. */
struct control *control_create(uv_loop_t *loop, const struct rpc_context *context);
void control_start(struct control *control, struct listener *listener);
