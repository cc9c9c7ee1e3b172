/* Keeps a stream that has its --frames from starving the others of the same recording. */
#pragma once

#include "client/flow/recorder.h"

/*
 * What a stream keeps for wait_for can hold its whole input back. Call this once `recorder` has
 * detached. It returns when no other recorder needs more of that input, and passes over frames only
 * where one could otherwise never end.
 */
void prevent_starvation(const struct recorder *recorder);
