/* Draws a grid of results as a plot. See picture_grid.h for how sigpiped-ctl calls it. */
#include "client/tools/plot/figure.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static int map_grid(struct grid **grid, struct error *error)
{
    struct grid head;

    if (pread(STDIN_FILENO, &head, sizeof head, 0) != sizeof head ||
        lseek(STDIN_FILENO, 0, SEEK_END) <= (off_t)head.bytes ||
        lseek(STDIN_FILENO, (off_t)head.bytes, SEEK_SET) < 0)
        return error_set(error, -EINVAL, "only sigpiped-ctl starts this program");
    *grid = mmap(NULL, head.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, STDIN_FILENO, 0);
    return *grid == MAP_FAILED ? error_from_errno(error, "cannot map the results") : 0;
}

static int run(const char *container, struct error *error)
{
    struct grid *grid = NULL;
    struct values values;
    int result = map_grid(&grid, error);

    if (result < 0)
        return result;
    json_t *description = json_loadf(stdin, 0, NULL);

    result = values_init(&values, description, error);
    if (result == 0) {
        const struct subject subject = {grid, description, &values};

        result = figure_draw(&subject, container, error);
    }
    values_free(&values);
    json_decref(description);
    return result;
}

int main(int argc, char **argv)
{
    struct error error = {""};

    signal(SIGXFSZ, SIG_IGN);
    int result = run(argc > 1 ? argv[1] : "", &error);

    if (result < 0)
        fprintf(stderr, "%s\n", error.text);
    /* Fontconfig keeps its tables in a form that a leak checker at exit() takes for lost. */
    _exit(result < 0 ? EXIT_FAILED : 0);
}
