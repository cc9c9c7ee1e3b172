/* The shelves that open pages use: one for each stream, shared by all. */
#include "client/tools/view/shelves.h"

#include "common/base/clock.h"

#include <errno.h>
#include <string.h>

#define ATTACH_NS (2 * NS_PER_S)
#define FORGET_NS (120 * NS_PER_S) /* so a look at another tab leaves no gap in a volume */

static int enter(struct shelves *shelves, const char *stream, struct shelf **shelf,
                 struct error *error)
{
    struct shelf_place *found = NULL;

    for (struct shelf_place *place = shelves->all; place < shelves->all + MOST_SHELVES; place++)
        if (place->shelf ? strcmp(place->shelf->stream, stream) == 0 : !found)
            found = place;
    if (!found)
        return error_set(error, -EBUSY, "the view follows %d streams already; try again later",
                         MOST_SHELVES);
    int result = found->shelf ? 0
                              : shelf_open(shelves->runtime_dir, stream, shelves->most_bytes,
                                           &found->shelf, error);

    found->borrowers += result == 0;
    *shelf = found->shelf;
    return result;
}

int shelves_borrow(struct shelves *shelves, const char *stream, struct shelf **shelf,
                   struct error *error)
{
    uint64_t deadline = clock_now_ns() + ATTACH_NS;

    if (name_check(stream, error) < 0)
        return -EINVAL;
    pthread_mutex_lock(&shelves->lock);
    int result = enter(shelves, stream, shelf, error);

    pthread_mutex_unlock(&shelves->lock);
    if (result < 0)
        return result;
    pthread_mutex_lock(&(*shelf)->lock);
    if ((*shelf)->result < 0) {
        (*shelf)->result = -EAGAIN;
        pthread_cond_broadcast(&(*shelf)->changed);
    }
    while ((*shelf)->result == -EAGAIN && shelf_await(*shelf, deadline))
        continue;
    result = (*shelf)->result;
    if (result < 0) {
        *error = (*shelf)->why;
        shelves_return(shelves, *shelf);
    }
    return result;
}

void shelves_return(struct shelves *shelves, struct shelf *shelf)
{
    bool is_of_use = shelf->description;

    pthread_mutex_unlock(&shelf->lock);
    pthread_mutex_lock(&shelves->lock);
    for (struct shelf_place *place = shelves->all; place < shelves->all + MOST_SHELVES; place++) {
        if (place->shelf != shelf)
            continue;
        place->borrowers--;
        place->expires_ns = is_of_use ? clock_now_ns() + FORGET_NS : 0;
    }
    pthread_mutex_unlock(&shelves->lock);
}

static void close_expired(struct shelves *shelves, uint64_t now)
{
    for (struct shelf_place *place = shelves->all; place < shelves->all + MOST_SHELVES; place++) {
        pthread_mutex_lock(&shelves->lock);
        struct shelf *expired = !place->borrowers && place->expires_ns < now ? place->shelf : NULL;

        if (expired)
            place->shelf = NULL;
        pthread_mutex_unlock(&shelves->lock);
        if (expired)
            shelf_close(expired);
    }
}

void shelves_sweep(struct shelves *shelves)
{
    close_expired(shelves, clock_now_ns());
}

void shelves_free(struct shelves *shelves)
{
    close_expired(shelves, UINT64_MAX);
}
