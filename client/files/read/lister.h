/* Asks a tool of client/tools/read what files hold. One process serves file after file. */
#pragma once

#include "client/cli/subprocess.h"
#include "client/files/read/infile.h"

#include <jansson.h>

/* Start with all zeros. */
struct lister {
    enum program tool;
    struct subprocess child;
    struct infile *socket;
};

/* Fails as subprocess_start() and subprocess_wait() do. */
int lister_ask(struct lister *lister, enum program tool, const char *path, json_t **content,
               struct error *error);
void lister_close(struct lister *lister);
