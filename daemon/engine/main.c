/* An engine program: serves the daemon that started it, or answers `bench` or `doctor` once. */
#include "common/ipc/shm.h"
#include "common/recipe/backend.h"
#include "daemon/engine/serve.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Prints the seconds for a frame in each named test, a line each. Standard input is the recipe. */
static int measure(struct backend *backend, char **names, struct error *error)
{
    struct shm recipe = {0};
    int rc = shm_map(&recipe, STDIN_FILENO, false, error);

    for (; rc == 0 && *names; names++) {
        double seconds;

        rc = backend_measure(backend, *names, recipe.data, &seconds, error);
        if (rc == 0)
            printf("%.9g\n", seconds);
    }
    shm_release(&recipe);
    return rc;
}

int main(int argc, char **argv)
{
    if (argc == 1)
        return engine_serve();
    bool describes = argc == 3 && strcmp(argv[1], "--describe") == 0;

    if (!describes && (argc < 4 || strcmp(argv[1], "--measure") != 0)) {
        fprintf(stderr, "%s: only sigpiped and sigpiped-ctl start this program\n",
                program_invocation_short_name);
        return EXIT_USAGE;
    }

    struct backend_options options = {.device = (uint32_t)strtoul(argv[2], NULL, 10)};
    struct backend_info info = {0};
    struct backend *backend = NULL;
    struct error error;
    int rc = backend_open(&options, &backend, &info, &error);

    if (rc == 0 && describes)
        printf("%s, %s\n", info.device, info.details);
    else if (rc == 0)
        rc = measure(backend, argv + 3, &error);
    backend_close(backend);
    if (rc < 0)
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, error.text);
    return rc < 0 ? EXIT_FAILED : 0;
}
