/* The start and end of sigpiped-ctl and of its tools, and the hand-over between them. */
#include "client/cli/tool.h"

#include "client/cli/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int tool_exec(enum program tool, char **words, struct error *error)
{
    char path[PATH_MAX];

    if (locate_program(tool, path, error) < 0)
        return error_set(error, -ENOENT, "%s; this build lacks the library that it needs",
                         error->text);
    char **argv = words - 1;

    *argv = path;
    execv(path, argv);
    return error_from_errno(error, "cannot run %s", path);
}

/* Or the first file opened would take a closed one's number, and messages would land in it. */
static void reserve_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

int tool_exit_status(int result, struct error *error)
{
    if (fflush(stdout) != 0 && result >= 0)
        result = error_from_errno(error, "cannot write standard output");
    if (result >= 0)
        return 0;
    print_message("%s", error->text);
    return result == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
}

int tool_main(int (*command)(char **words, struct error *error), char **argv)
{
    struct error error = {""};

    reserve_standard_descriptors();
    return tool_exit_status(command(argv[0] ? argv + 1 : argv, &error), &error);
}
