/* Tells consumers which results a self-test has verified, and which are in doubt. */
#pragma once

#include "daemon/dispatch/core/state.h"

/* Whether all that it has retired is verified or in doubt. If not, engines test themselves. */
bool pipeline_verify(const struct dispatch *dispatch, struct pipeline *pipeline);

/* A consumer's check, which is answered once all results before it are verified. */
void verify_ask(struct dispatch *dispatch, struct client *client);
void verify_answer(const struct dispatch *dispatch, struct client *client);

/* For a link that gets no more results: says so, unless some are not verified. */
void verify_close(const struct dispatch *dispatch, struct client *client);

void verify_report_kept(struct client *client, uint32_t index);
void verify_report_doubt(struct dispatch *dispatch, struct pipeline *pipeline,
                         const struct doubt *from);
