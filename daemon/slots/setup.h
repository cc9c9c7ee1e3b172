/* One generation of settings, with the rights and the memory that are made from them. */
#pragma once

#include "daemon/config/access.h"
#include "daemon/slots/slots.h"

struct setup {
    struct config *config;
    struct access *access;
    struct slots slots;
};

/* From its config: the rights, and a budget that keeps what it can of `live`, which may be NULL. */
int setup_plan(struct setup *setup, const struct setup *live, struct error *error);

/* Leaves it zeroed. The memory that it shares with `kept`, which may be NULL, stays. */
void setup_release(struct setup *setup, const struct setup *kept);
