/* Which command lines belong to a program of their own, because they name a camera or a socket. */
#pragma once

#include "common/base/error.h"

/* `words` begin with the command. Returns 0 where it is sigpiped-ctl's own, or a failure. */
int routes_follow(char **words, struct error *error);
